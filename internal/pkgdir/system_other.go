//go:build !linux && !darwin

package pkgdir

import "errors"

func exchange(_, _ string) error { return errors.ErrUnsupported }
