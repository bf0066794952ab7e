//go:build !linux && !darwin

package outfile

// Lock does nothing on this system.
func Lock(string) (unlock func()) { return func() {} }
