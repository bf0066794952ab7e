package glue

import (
	"context"
	"unsafe"
)

// Stream is a stream of any package.
type Stream interface {
	step(*Caller, Arguments) ([]result, error)
	getState(*Caller, Arguments) error
	setState(Arguments) error
	clone() Stream
	positions() positions
}

// positions is the part of a generated Stream that is the same in every package.
type positions interface {
	Reset()
	Len() int
	Truncate(int) error
}

// GoStream is a generated package's *Stream, S.
type GoStream[S, In, Out, State any] interface {
	positions
	Step(context.Context, *In, *Out) error
	State() *State
	SetState(*State) error
	Clone() S
}

// Streams describes those of a package.
type Streams[S GoStream[S, In, Out, State], In, Out, State any] struct {
	Step  Function[In, Out]
	State []Port[State]
}

// New returns the Stream for a package's.
func (all *Streams[S, In, Out, State]) New(s S) Stream { return &streamOf[S, In, Out, State]{all, s} }

type streamOf[S GoStream[S, In, Out, State], In, Out, State any] struct {
	*Streams[S, In, Out, State]
	generated S
}

func (s *streamOf[S, In, Out, State]) step(c *Caller, a Arguments) ([]result, error) {
	return s.Step.call(c, a, func(in *In, out *Out) error { return s.generated.Step(context.Background(), in, out) })
}

func (s *streamOf[S, In, Out, State]) getState(c *Caller, a Arguments) error {
	f := Function[State, State]{Outputs: s.State}
	if err := f.bind(a, nil, new(State)); err != nil {
		return err
	}
	return c.deliverTo(a.Out, f.appendResults(nil, s.generated.State()))
}

func (s *streamOf[S, In, Out, State]) setState(a Arguments) error {
	f, state := Function[State, State]{Inputs: s.State}, new(State)
	if err := f.bind(a, state, nil); err != nil {
		return err
	}
	return s.generated.SetState(state)
}

func (s *streamOf[S, In, Out, State]) clone() Stream        { return s.New(s.generated.Clone()) }
func (s *streamOf[S, In, Out, State]) positions() positions { return s.generated }

// stream is what a stream's handle stands for.
type stream struct {
	Stream
	kept []result // of the last step, if some did not fit
}

// CreateStream is NAME_stream_create.
func (p *Package) CreateStream(model uintptr, created unsafe.Pointer) error {
	return setHandle(created, &p.streams, func() (*stream, error) {
		m, err := p.models.get(model)
		if err != nil {
			return nil, err
		}
		return &stream{Stream: m.NewStream()}, nil
	})
}

// Step is NAME_stream_step_typed.
func (p *Package) Step(c *Caller, handle uintptr, a Arguments) error {
	if a.In == nil || a.Out == nil {
		return errNull
	}
	s, err := p.streams.get(handle)
	if err == nil {
		s.kept, err = s.step(c, a)
	}
	return err
}

// FetchStep is NAME_stream_fetch.
func (p *Package) FetchStep(c *Caller, handle uintptr, out unsafe.Pointer) error {
	s, err := p.streams.get(handle)
	if err != nil {
		return err
	}
	if s.kept == nil {
		return &statusError{BadInput, "the stream's last step did not end in ONNXC_TOO_SMALL"}
	}
	return c.deliverTo(out, s.kept)
}

// Reset is NAME_stream_reset.
func (p *Package) Reset(handle uintptr) error {
	s, err := p.streams.get(handle)
	if err == nil {
		s.positions().Reset()
		s.kept = nil
	}
	return err
}

// Len is NAME_stream_len.
func (p *Package) Len(handle uintptr, length unsafe.Pointer) error {
	if length == nil {
		return errNull
	}
	s, err := p.streams.get(handle)
	if err == nil {
		*(*int)(length) = s.positions().Len()
	}
	return err
}

// Truncate is NAME_stream_truncate.
func (p *Package) Truncate(handle, length uintptr) error {
	s, err := p.streams.get(handle)
	if err != nil {
		return err
	}
	return s.positions().Truncate(int(length))
}

// Clone is NAME_stream_clone.
func (p *Package) Clone(handle uintptr, clone unsafe.Pointer) error {
	return setHandle(clone, &p.streams, func() (*stream, error) {
		s, err := p.streams.get(handle)
		if err != nil {
			return nil, err
		}
		return &stream{Stream: s.clone()}, nil
	})
}

// GetState is NAME_stream_get_state.
func (p *Package) GetState(c *Caller, handle uintptr, state, types unsafe.Pointer) error {
	s, err := p.streams.get(handle)
	if err != nil {
		return err
	}
	return s.getState(c, Arguments{Out: state, OutTypes: types})
}

// SetState is NAME_stream_set_state.
func (p *Package) SetState(handle uintptr, state, types unsafe.Pointer) error {
	s, err := p.streams.get(handle)
	if err != nil {
		return err
	}
	return s.setState(Arguments{In: state, InTypes: types})
}

// DestroyStream is NAME_stream_destroy.
func (p *Package) DestroyStream(handle uintptr) error {
	p.streams.remove(handle)
	return nil
}
