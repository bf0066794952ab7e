//go:build !linux && !darwin

package outfile

// lock does nothing on this system.
func lock(string) (unlock func()) { return func() {} }
