//go:build !unix && !windows

package engine

import (
	"errors"
	"os"
)

func mapFile(*os.File, int) (data []byte, unmap func() error, err error) {
	return nil, nil, errors.ErrUnsupported
}

func mapMemory(size int) (data []byte, unmap func() error, err error) {
	return Elements[byte](allocateBytes(size, false), size), unmapNothing, nil
}
