// Package glue is the part of a library that does not depend on its models: all that lies between the
// exported functions and the generated packages. It is copied into each library, and imports the standard
// library only.
//
// Its structs have the layout of the header's. In WebAssembly, that is the layout of a 64-bit processor.
package glue

import (
	"errors"
	"unsafe"
)

// Status is the header's onnxc_status.
type Status int32

// The statuses.
const (
	OK Status = iota
	Failed
	BadInput
	Limit
	Closed
	TooSmall
)

// MaxRank is the header's ONNXC_MAX_RANK.
const MaxRank = 32

// Tensor is the header's onnxc_tensor.
type Tensor struct {
	Data            unsafe.Pointer
	Count, Capacity uint
	Rank            int
	Shape           [MaxRank]int
}

// Options is the header's onnxc_options.
type Options struct {
	MemoryLimit int64
	WeightsFile *byte
	Threads     int32
}

// Path returns WeightsFile as a Go string.
func (o *Options) Path() string {
	length := 0
	for o.WeightsFile != nil && *(*byte)(unsafe.Add(unsafe.Pointer(o.WeightsFile), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(o.WeightsFile, length))
}

type statusError struct {
	status Status
	text   string
}

func (e *statusError) Error() string { return e.text }

var errNull error = &statusError{BadInput, "an argument is NULL"}

// statusOf classifies an error of the library's, or of the package's.
func (p *Package) statusOf(err error) Status {
	var own *statusError
	switch {
	case err == nil:
		return OK
	case errors.As(err, &own):
		return own.status
	case errors.Is(err, p.ErrInput):
		return BadInput
	case errors.Is(err, p.ErrLimit):
		return Limit
	case errors.Is(err, p.ErrClosed):
		return Closed
	}
	return Failed
}

// Report records any error for the caller, and returns its status.
func (p *Package) Report(c *Caller, err error) int32 {
	if err == nil {
		return int32(OK)
	}
	c.message[copy(c.message[:len(c.message)-1], err.Error())] = 0
	return int32(p.statusOf(err))
}
