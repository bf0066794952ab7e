package driver

import (
	"context"
	"reflect"
)

// Streams gives access to the Stream of a generated package, as Package does to its Model.
type Streams struct {
	StepInputs, StepOutputs, State any // zero values
	New                            func(model any) Stream
	Step                           func(ctx context.Context, stream, in, out any) error
	SetState                       func(stream, state any) error
}

// Stream is the methods of a generated Stream that name none of its own types.
type Stream interface {
	Len() int
	Truncate(n int) error
}

// at returns a caller that steps a new stream whose state and inputs are those of a run. It takes
// the stream back there if the state grows, or else if always is set.
func (s *Streams) at(model any, inputs reflect.Value, always bool) (caller, error) {
	ctx, stream := context.Background(), s.New(model)
	in, out, state := fieldsFrom(inputs, s.StepInputs), reflect.New(reflect.TypeOf(s.StepOutputs)).Interface(), fieldsFrom(inputs, s.State)
	c := caller{run: func() error { return s.Step(ctx, stream, in, out) }, rewind: func() error { return s.SetState(stream, state) }}
	if err := c.rewind(); err != nil {
		return c, err
	}
	length := stream.Len()
	if err := c.run(); err != nil {
		return c, err
	}
	grows := stream.Len() != length
	if err := c.rewind(); err != nil {
		return c, err
	}
	switch {
	case stream.Truncate(length) == nil:
		c.rewind = func() error { return stream.Truncate(length) }
	case !grows && !always:
		c.rewind = nil
	}
	return c, nil
}

// fieldsFrom returns a pointer to a struct like zero, whose fields have the values of source's of the same name.
func fieldsFrom(source reflect.Value, zero any) any {
	result := reflect.New(reflect.TypeOf(zero)).Elem()
	for i := range result.NumField() {
		result.Field(i).Set(source.FieldByName(result.Type().Field(i).Name))
	}
	return result.Addr().Interface()
}
