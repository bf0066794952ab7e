//go:build !linux && !darwin

package driver

import "unsafe"

// guardedMemory has no guard pages on this system.
type guardedMemory struct{}

func (*guardedMemory) allocate(size int) unsafe.Pointer { return heapMemory(size) }

func (*guardedMemory) free() error { return nil }
