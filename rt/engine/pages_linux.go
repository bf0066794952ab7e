//go:build linux

package engine

import "syscall"

// preferHugePages spares a run that reads all of data most of its address translations.
func preferHugePages(data []byte) {
	_ = syscall.Madvise(data, syscall.MADV_HUGEPAGE) // only a hint
}
