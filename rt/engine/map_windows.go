//go:build windows

package engine

import (
	"os"
	"syscall"
	"unsafe"
)

func mapFile(file *os.File, size int) (data []byte, unmap func() error, err error) {
	return mapView(syscall.Handle(file.Fd()), size, syscall.PAGE_READONLY, syscall.FILE_MAP_READ)
}

func mapMemory(size int) (data []byte, unmap func() error, err error) {
	return mapView(syscall.InvalidHandle, size, syscall.PAGE_READWRITE, syscall.FILE_MAP_WRITE)
}

func mapView(file syscall.Handle, size int, protection, access uint32) (data []byte, unmap func() error, err error) {
	mapping, err := syscall.CreateFileMapping(file, nil, protection, uint32(uint64(size)>>32), uint32(size), nil)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = syscall.CloseHandle(mapping) }() // the view keeps the mapping alive
	address, err := syscall.MapViewOfFile(mapping, access, 0, 0, uintptr(size))
	if err != nil {
		return nil, nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), func() error { return syscall.UnmapViewOfFile(address) }, nil
}
