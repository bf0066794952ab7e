package engine

import (
	"errors"
	"strconv"
	"strings"
)

// ErrInput is wrapped by errors that the arguments of a call cause: a wrong shape or
// length, an index out of range, outputs that overlap.
var ErrInput = errors.New("invalid input")

// ErrLimit is wrapped by the error of a run that needs more memory than WithMemoryLimit allows.
var ErrLimit = errors.New("memory limit exceeded")

// ErrClosed is wrapped by the error of a call on a Model that has been closed.
var ErrClosed = errors.New("model is closed")

// runError is an error with a cause for errors.Is. Steps end a run by panicking with one,
// which Frame.Release turns into the run's result.
type runError struct {
	text  string
	cause error
}

func (e *runError) Error() string { return e.text }
func (e *runError) Unwrap() error { return e.cause }

// InvalidInput reports whether the error is the caller's mistake. Unlike ErrInput, it is the
// same in every generated package.
func (e *runError) InvalidInput() bool {
	var inner interface{ InvalidInput() bool }
	return errors.Is(e.cause, ErrInput) || errors.As(e.cause, &inner) && inner.InvalidInput()
}

// Error returns an error that starts with the package's name.
func (s *Spec) Error(cause error, text string) error { return &runError{s.Name + ": " + text, cause} }

// Error returns an error that is about no one graph.
func (e *Engine) Error(cause error, text string) error {
	return (&Spec{Name: e.name}).Error(cause, text)
}

// fail ends the run. Here and elsewhere, who names the input, output or node concerned.
func (f *Frame) fail(cause error, who, problem string) {
	panic(f.spec.Error(cause, who+": "+problem))
}

// Check ends the run if a kernel has refused its data.
func (f *Frame) Check(who string, err error) {
	if err != nil {
		f.fail(ErrInput, who, err.Error()+f.unsetInputs()+f.inputShapes())
	}
}

// Reject ends the run with a message in which each %d stands for one of args.
func (f *Frame) Reject(who, message string, args ...int64) {
	for _, arg := range args {
		message = strings.Replace(message, "%d", strconv.FormatInt(arg, 10), 1)
	}
	f.fail(ErrInput, who, message+f.unsetInputs()+f.brokenRules()+f.inputShapes())
}

// Poll ends the run if its context has ended. Being a real call, it is also where the
// scheduler and the garbage collector can stop a goroutine that otherwise runs assembly, and
// where the run yields. Only the goroutine that runs the steps may call it.
//
//go:noinline
func (f *Frame) Poll() {
	if f.engine.parked.Load() != nil {
		f.engine.wakeParked()
	}
	if c := f.caller; c != nil {
		if c.polls--; c.polls < 0 {
			c.yieldIfDue(f.ctx)
		}
	}
	if f.ctx.Err() != nil {
		f.heedContext()
	}
}

// heedContext is Poll for any thread.
func (f *Frame) heedContext() {
	if err := f.ctx.Err(); err != nil {
		f.fail(err, "run stopped", err.Error())
	}
}

func shapeText[T int | int64](shape []T) string {
	text := "["
	for i, size := range shape {
		if i > 0 {
			text += ", "
		}
		text += strconv.FormatInt(int64(size), 10)
	}
	return text + "]"
}
