package glue

import (
	"math/rand/v2"
	"sync"
	"unsafe"
)

// Arguments points to the header's structs for one call. The types may be nil.
type Arguments struct{ In, InTypes, Out, OutTypes unsafe.Pointer }

// Function converts between those structs and the In and Out of a generated package.
type Function[In, Out any] struct {
	Inputs  []Port[In]
	Outputs []Port[Out]
	Rand    func(*In) *rand.Source // nil unless the model draws random numbers

	frames sync.Pool // so that a call makes no garbage
}

type frame[In, Out any] struct {
	in      In
	out     Out
	results []result
}

// generator returns the member rand of some inputs, whose two words are those of NewPCG. It may be nil.
func (f *Function[In, Out]) generator(in unsafe.Pointer) *rand.PCG {
	if f.Rand == nil || in == nil {
		return nil
	}
	return *(**rand.PCG)(unsafe.Add(in, len(f.Inputs)*int(unsafe.Sizeof(Tensor{}))))
}

// bind sets in and out from the arguments.
func (f *Function[In, Out]) bind(a Arguments, in *In, out *Out) error {
	if a.In == nil && (len(f.Inputs) > 0 || f.Rand != nil) || a.Out == nil && len(f.Outputs) > 0 {
		return errNull
	}
	for i, port := range f.Inputs {
		if err := port.bind(port.read, in, a.In, a.InTypes, i); err != nil {
			return err
		}
	}
	for i, port := range f.Outputs {
		if err := port.bind(port.offer, out, a.Out, a.OutTypes, i); err != nil {
			return err
		}
	}
	if generator := f.generator(a.In); generator != nil {
		*f.Rand(in) = generator
	}
	return nil
}

// bind checks the type of member i of some tensors, and sets the port's field from it.
func (p *Port[S]) bind(set func(*S, *Tensor) error, s *S, tensors, types unsafe.Pointer, i int) (err error) {
	if types != nil && unsafe.Slice((*int32)(types), i+1)[i] != 0 {
		err = checkType(unsafe.Slice((*int32)(types), i+1)[i], p.elem)
	}
	if err == nil {
		err = set(s, &unsafe.Slice((*Tensor)(tensors), i+1)[i])
	}
	if err != nil {
		return naming(p.who, err)
	}
	return nil
}

func (f *Function[In, Out]) appendResults(results []result, out *Out) []result {
	for _, port := range f.Outputs {
		results = append(results, port.result(out))
	}
	return results
}

// call has compute turn the caller's inputs into its outputs. If those cannot all be delivered, it returns them too.
func (f *Function[In, Out]) call(c *Caller, a Arguments, compute func(*In, *Out) error) (kept []result, err error) {
	own, _ := f.frames.Get().(*frame[In, Out])
	if own == nil {
		own = new(frame[In, Out])
	}
	defer func() {
		clear(own.results)
		*own = frame[In, Out]{results: own.results[:0]}
		f.frames.Put(own)
	}()
	if err := f.bind(a, &own.in, &own.out); err != nil {
		return nil, err
	}
	if err := compute(&own.in, &own.out); err != nil {
		return nil, err
	}
	own.results = f.appendResults(own.results, &own.out)
	if err = c.deliverTo(a.Out, own.results); err != nil {
		kept = detach(own.results, unsafe.Slice((*Tensor)(a.Out), len(own.results)))
	}
	return kept, err
}
