package plan

import (
	"errors"

	"github.com/onnxc/onnxc/ir"
)

// Build plans a program, which it uses up.
func Build(_ *ir.Program) (*Plan, error) { return nil, errors.ErrUnsupported }
