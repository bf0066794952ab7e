package glue

import (
	"context"
	"errors"
	"math"
	"strconv"
	"unsafe"
)

// Items is the arguments of a call of many: arrays of the header's structs.
type Items struct {
	Count            uintptr
	Streams, In, Out unsafe.Pointer
}

// item is how one of them has ended.
type item struct {
	err     error
	results []result // that have yet to be fetched
}

// FailedItem returns the index in a package's ItemError.
type FailedItem func(error) int

// RunsAll gives the model its package's RunAll.
func RunsAll[In, Out any](m *Model, f *Function[In, Out], runAll func(context.Context, []In, []Out) error, failed FailedItem) {
	m.runAll = func(c *Caller, all Items, items []item, _ []*stream) {
		f.callAll(c, all, items, failed, func(_ []int, in []In, out []Out) error { return runAll(context.Background(), in, out) })
	}
}

// StepsAll gives the model its package's StepAll.
func (s *Streams[S, In, Out, State]) StepsAll(m *Model, stepAll func(context.Context, []S, []In, []Out) error, failed FailedItem) {
	m.stepAll = func(c *Caller, all Items, items []item, streams []*stream) {
		s.Step.callAll(c, all, items, failed, func(chosen []int, in []In, out []Out) error {
			generated := make([]S, len(chosen))
			for k, i := range chosen {
				generated[k] = streams[i].Stream.(*streamOf[S, In, Out, State]).generated
			}
			return stepAll(context.Background(), generated, in, out)
		})
	}
}

// argumentsOf returns those of item i. C gives a struct without members one byte.
func (f *Function[In, Out]) argumentsOf(all Items, i int) Arguments {
	inBytes, outBytes := len(f.Inputs)*int(unsafe.Sizeof(Tensor{})), len(f.Outputs)*int(unsafe.Sizeof(Tensor{}))
	if f.Rand != nil {
		inBytes += int(unsafe.Sizeof(uintptr(0)))
	}
	return Arguments{In: unsafe.Add(all.In, i*max(inBytes, 1)), Out: unsafe.Add(all.Out, i*max(outBytes, 1))}
}

// callAll has compute do the items that have no error yet and can be bound, whose indices it is given.
func (f *Function[In, Out]) callAll(c *Caller, all Items, items []item, failed FailedItem, compute func([]int, []In, []Out) error) {
	chosen, in, out := make([]int, 0, len(items)), make([]In, 0, len(items)), make([]Out, 0, len(items))
	for i := range items {
		var own frame[In, Out]
		if items[i].err == nil {
			items[i].err = f.bind(f.argumentsOf(all, i), &own.in, &own.out)
		}
		if items[i].err == nil {
			chosen, in, out = append(chosen, i), append(in, own.in), append(out, own.out)
		}
	}
	err := compute(chosen, in, out)
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		for _, itemError := range joined.Unwrap() {
			items[chosen[failed(itemError)]].err = errors.Unwrap(itemError)
		}
		err = nil
	}
	results := make([][]result, len(items))
	for k, i := range chosen {
		if err != nil {
			items[i].err = err
		} else if items[i].err == nil {
			results[i] = f.appendResults(nil, &out[k])
		}
	}
	text := c.textFor(true, results...)
	for i := range items {
		if results[i] == nil {
			continue
		}
		tensors := unsafe.Slice((*Tensor)(f.argumentsOf(all, i).Out), len(f.Outputs))
		if err := deliver(results[i], tensors, &text); err != nil {
			items[i] = item{err, detach(results[i], tensors)}
		}
	}
}

// RunAll is NAME_run_all.
func (p *Package) RunAll(c *Caller, model uintptr, all Items) error {
	return p.callAll(c, model, all, func(m *Model, items []item) { m.runAll(c, all, items, nil) })
}

// StepAll is NAME_stream_step_all.
func (p *Package) StepAll(c *Caller, model uintptr, all Items) error {
	if all.Streams == nil {
		all.In = nil // which is refused alike
	}
	return p.callAll(c, model, all, func(m *Model, items []item) {
		streams := make([]*stream, len(items))
		for i, handle := range unsafe.Slice((*uintptr)(all.Streams), len(items)) {
			if streams[i], items[i].err = p.streams.get(handle); streams[i] != nil {
				streams[i].kept = nil
			}
		}
		m.stepAll(c, all, items, streams)
	})
}

// callAll keeps how the items ended for the caller to ask. It returns the first failure, with TooSmall last.
func (p *Package) callAll(c *Caller, model uintptr, all Items, call func(*Model, []item)) error {
	c.keep(0, unfetched{})
	m, err := p.models.get(model)
	switch {
	case err != nil:
		return err
	case all.Count > 0 && (all.In == nil || all.Out == nil):
		return errNull
	case all.Count > math.MaxInt32/unsafe.Sizeof(Tensor{}):
		return &statusError{BadInput, strconv.FormatUint(uint64(all.Count), 10) + " items are too many for one call"}
	}
	items := make([]item, all.Count)
	call(m, items)
	c.keep(model, unfetched{items: items})
	var first *statusError
	for i, item := range items {
		if status := p.statusOf(item.err); status != OK && (first == nil || first.status == TooSmall && status != TooSmall) {
			first = &statusError{status, "item " + strconv.Itoa(i) + ": " + item.err.Error()}
		}
	}
	if first == nil {
		return nil
	}
	return first
}

// Item is NAME_item. Without out, it only tells how the item ended.
func (p *Package) Item(c *Caller, model, index uintptr, out unsafe.Pointer) error {
	if model == 0 || c.keptFor != model || index >= uintptr(len(c.inHeap().kept.items)) {
		return &statusError{BadInput, "this thread's last run has no such item of this model"}
	}
	own := &c.inHeap().kept.items[index]
	if own.results == nil || out == nil {
		return own.err
	}
	text := c.textFor(false, own.results)
	if err := deliver(own.results, unsafe.Slice((*Tensor)(out), len(own.results)), &text); err != nil {
		return err
	}
	*own = item{}
	return nil
}
