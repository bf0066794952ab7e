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

// at returns a step of a new stream whose state and inputs are those of a run, and a function
// that takes the stream back there.
func (s *Streams) at(model any, inputs reflect.Value) (step, rewind func() error, err error) {
	ctx, stream := context.Background(), s.New(model)
	in, out, state := fieldsFrom(inputs, s.StepInputs), reflect.New(reflect.TypeOf(s.StepOutputs)).Interface(), fieldsFrom(inputs, s.State)
	rewind = func() error { return s.SetState(stream, state) }
	if err := rewind(); err != nil {
		return nil, nil, err
	}
	if length := stream.Len(); stream.Truncate(length) == nil {
		rewind = func() error { return stream.Truncate(length) }
	}
	return func() error { return s.Step(ctx, stream, in, out) }, rewind, nil
}

// fieldsFrom returns a pointer to a struct like zero, whose fields have the values of source's of the same name.
func fieldsFrom(source reflect.Value, zero any) any {
	result := reflect.New(reflect.TypeOf(zero)).Elem()
	for i := range result.NumField() {
		result.Field(i).Set(source.FieldByName(result.Type().Field(i).Name))
	}
	return result.Addr().Interface()
}
