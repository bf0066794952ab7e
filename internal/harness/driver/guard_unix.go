//go:build linux || darwin

package driver

import (
	"errors"
	"os"
	"syscall"
	"unsafe"
)

// guardedMemory hands out poisoned blocks between pages that fault when touched.
type guardedMemory struct {
	mappings [][]byte
	rounds   int
}

// mostMappings stays clear of the system's limit; further blocks are not guarded.
const mostMappings = 8192

// allocate returns a block that ends at a guard page or, every other round, starts at one.
func (m *guardedMemory) allocate(size int) unsafe.Pointer {
	page := os.Getpagesize()
	inner := (size + page - 1) / page * page
	if len(m.mappings) >= mostMappings {
		return heapMemory(size)
	}
	mapping, err := syscall.Mmap(-1, 0, inner+2*page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err == nil && inner > 0 {
		err = syscall.Mprotect(mapping[page:page+inner], syscall.PROT_READ|syscall.PROT_WRITE)
	}
	if err != nil {
		panic(err)
	}
	m.mappings = append(m.mappings, mapping)
	for i := range inner {
		mapping[page+i] = 0xff
	}
	if m.rounds%2 == 1 {
		return unsafe.Pointer(&mapping[page])
	}
	return unsafe.Pointer(&mapping[page+inner-size])
}

// free ends a round, and unmaps its blocks.
func (m *guardedMemory) free() (err error) {
	for _, mapping := range m.mappings {
		err = errors.Join(err, syscall.Munmap(mapping))
	}
	m.mappings = nil
	m.rounds++
	return err
}
