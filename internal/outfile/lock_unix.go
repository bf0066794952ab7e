//go:build linux || darwin

package outfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// lock waits until no other writer has locked the folder, if its file system has locks.
func lock(dir string) (unlock func()) {
	file, err := os.Open(dir)
	if err != nil {
		return func() {}
	}
	for unix.Flock(int(file.Fd()), unix.LOCK_EX) == unix.EINTR {
	}
	return func() { _ = file.Close() }
}
