package glue

import (
	"context"
	"math/rand/v2"
	"sync"
	"unsafe"
)

// Package is a generated package in a library. Its methods are the header's functions.
type Package struct {
	Open                          func(Settings) (*Model, error)
	ErrInput, ErrLimit, ErrClosed error

	models      handles[Model]
	streams     handles[stream]
	nameBackend sync.Once
	backend     [64]byte
}

// Settings is all that a model is made with.
type Settings struct {
	Options
	MaxRuns, MaxBatch int
	Mapped            bool
	Weights           []byte // in WebAssembly, in place of a file
}

// Model is an open model of any package.
type Model struct {
	WeightsHash string
	NewStream   func() Stream // nil without state

	generated interface {
		Backend() string
		Close() error
	}
	run             func(*Caller, Arguments) (unfetched, error)
	runAll, stepAll func(*Caller, Items, []item, []*stream) // nil without --batch
}

// GoModel is a generated package's Model.
type GoModel[In, Out any] interface {
	Run(context.Context, *In, *Out) error
	Backend() string
	Close() error
}

// NewModel returns the Model for a package's.
func NewModel[In, Out any](m GoModel[In, Out], f *Function[In, Out]) *Model {
	compute := func(in *In, out *Out) error { return m.Run(context.Background(), in, out) }
	return &Model{generated: m, run: func(c *Caller, a Arguments) (kept unfetched, err error) {
		generator := f.generator(a.In)
		var start rand.PCG
		if generator != nil {
			start = *generator
		}
		kept.results, err = f.call(c, a, compute)
		if generator != nil && kept.results != nil { // a caller that runs again must get outputs of the sizes that it was told
			kept.generator, *generator = *generator, start
		}
		return kept, err
	}}
}

// setHandle stores a new handle, or 0 after an error, in the caller's variable.
func setHandle[T any](to unsafe.Pointer, h *handles[T], create func() (*T, error)) error {
	if to == nil {
		return errNull
	}
	*(*uintptr)(to) = 0
	value, err := create()
	if err == nil {
		*(*uintptr)(to) = h.add(value)
	}
	return err
}

// Create is NAME_create.
func (p *Package) Create(settings Settings, model unsafe.Pointer) error {
	return setHandle(model, &p.models, func() (*Model, error) { return p.Open(settings) })
}

// Run is NAME_run_typed.
func (p *Package) Run(c *Caller, model uintptr, a Arguments) error {
	var kept unfetched
	m, err := p.models.get(model)
	if a.In == nil || a.Out == nil {
		err = errNull
	}
	if err == nil {
		kept, err = m.run(c, a)
	}
	c.keep(model, kept)
	return err
}

// Fetch is NAME_fetch. The generator may be nil.
func (p *Package) Fetch(c *Caller, model uintptr, out, generator unsafe.Pointer) error {
	if _, err := p.models.get(model); err != nil {
		return err
	}
	if c.keptFor != model || c.inHeap().kept.results == nil {
		return &statusError{BadInput, "this thread's last run was not one of this model that ended in ONNXC_TOO_SMALL, or has been fetched"}
	}
	kept := c.inHeap().kept
	if err := c.deliverTo(out, kept.results); err != nil {
		return err
	}
	if generator != nil {
		*(*rand.PCG)(generator) = kept.generator
	}
	c.keep(model, unfetched{})
	return nil
}

// Backend stores at name the address of what NAME_backend returns.
func (p *Package) Backend(model uintptr, name unsafe.Pointer) error {
	m, err := p.models.get(model)
	if err == nil {
		p.nameBackend.Do(func() { copy(p.backend[:], m.generated.Backend()) })
		*(*uintptr)(name) = uintptr(unsafe.Pointer(&p.backend))
	}
	return err
}

// WeightsHash is NAME_weights_hash.
func (p *Package) WeightsHash(model uintptr, hash unsafe.Pointer) error {
	if hash == nil {
		return errNull
	}
	var text [65]byte
	m, err := p.models.get(model)
	if err == nil {
		copy(text[:], m.WeightsHash)
	}
	*(*[len(text)]byte)(hash) = text
	return err
}

// Destroy is NAME_destroy.
func (p *Package) Destroy(model uintptr) error {
	if m := p.models.remove(model); m != nil {
		return m.generated.Close()
	}
	return nil
}
