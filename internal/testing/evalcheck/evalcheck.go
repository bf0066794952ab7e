// Package evalcheck runs test folders on the IR's evaluator, which needs no build.
package evalcheck

import (
	"fmt"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/ir"
)

// Folder lowers the folder's model, applies transform if that is not nil, and checks every data set.
func Folder(folder testfolder.Folder, transform func(*ir.Program) error) error {
	return FolderWith(folder, func(program *ir.Program) (Run, error) {
		if transform == nil {
			return program.Eval, nil
		}
		return program.Eval, transform(program)
	})
}

// Run computes the results of a program's body from its parameters.
type Run func(params []*ir.Tensor) ([]*ir.Tensor, error)

// FolderWith is Folder with a way of running the program that prepare chooses.
func FolderWith(folder testfolder.Folder, prepare func(*ir.Program) (Run, error)) error {
	model, err := onnx.Load(folder.Model)
	if err != nil {
		return err
	}
	program, err := frontend.Lower(model, frontend.Options{})
	if err != nil {
		return err
	}
	run, err := prepare(program)
	if err != nil {
		return err
	}
	tolerance, err := folder.Tolerance()
	if err != nil {
		return err
	}
	sets, err := folder.DataSets(model.Graph)
	if err != nil {
		return err
	}
	for _, set := range sets {
		if err := check(program, run, set, tolerance); err != nil {
			return err
		}
	}
	return nil
}

func check(program *ir.Program, run Run, set testfolder.DataSet, tolerance testfolder.Tolerance) error {
	var inputs []onnx.Value
	for _, port := range program.Inputs {
		v, err := set.Input(port.Name)
		if err != nil {
			return err
		}
		inputs = append(inputs, v)
	}
	outputs, err := throughPorts(program, run, inputs)
	if err != nil {
		return fmt.Errorf("%s: %w", set.Name, err)
	}
	for i, port := range program.Outputs {
		if err := set.Check(port.Name, outputs[i], tolerance); err != nil {
			return err
		}
	}
	return nil
}

// Optimize runs the passes, and verifies the program before them and after each.
func Optimize(program *ir.Program, options pipeline.Options) error {
	if err := ir.Verify(program); err != nil {
		return fmt.Errorf("after lowering: %w", err)
	}
	options.Verify = true
	return pipeline.Run(program, options)
}
