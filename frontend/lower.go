// Package frontend lowers ONNX models to the IR. It is the driver: scopes, ports and control
// flow are here, and the other operators are in the folder ops.
package frontend

import (
	"cmp"
	"errors"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// maxRounds bounds how often a model is lowered while its input sizes are being tied together.
const maxRounds = 3

// Lower turns a model into a program whose values all have storage types. An error is
// about the model or the options, and leaves it to the caller to name the file.
func Lower(model *onnx.Model, options Options) (*ir.Program, error) {
	graph, err := prepare(model, options)
	if err != nil {
		return nil, err
	}
	custom, err := options.customOperators()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(custom.checkUsed(graph), checkSupport(graph, custom)); err != nil {
		return nil, err
	}
	program, err := lowerVersions(graph, options)
	if err != nil {
		return nil, err
	}
	return program, attempt(func() { refuseGrowingOnce(program, options) })
}

// lowerVersions lowers a graph in general and, if that differs, for the usual run.
func lowerVersions(graph *onnx.Graph, options Options) (*ir.Program, error) {
	ties := newTies()
	general, presumed, generalErr := lowerTied(graph, options, ties, false)
	if !presumed.asked {
		return general, generalErr
	}
	usual, presumed, err := lowerTied(graph, options, ties, true)
	switch {
	case err != nil:
		return general, generalErr // the model cannot run on what seemed its usual inputs
	case generalErr != nil:
		return withGuards(usual, presumed.granted, generalErr), nil
	}
	return withGeneral(usual, general, presumed.granted), nil
}

// lowerTied lowers a graph until that shows no more ties between its inputs' sizes.
func lowerTied(graph *onnx.Graph, options Options, ties *ties, usual bool) (*ir.Program, *presumptions, error) {
	for round := 1; ; round++ {
		presumed := &presumptions{ties: ties, usual: usual}
		program, err := lowerMain(graph, options, presumed)
		if err != nil {
			return nil, presumed, err
		}
		if !usual {
			presumed.zeros = nil
		}
		if round == maxRounds || !ties.learn(program, presumed.zeros) {
			program.Widen()
			roundBeforeAppending(program)
			return program, presumed, attempt(func() { keepLastPositions(program, options.Last) })
		}
	}
}

func lowerMain(graph *onnx.Graph, options Options, presumed *presumptions) (*ir.Program, error) {
	b := ir.NewProgram()
	b.Presumer = presumed
	custom, err := options.customOperators()
	if err != nil {
		return nil, err
	}
	s := &scope{values: map[string]lowering.Value{}, effort: &effort{}, custom: custom}
	for range graph.AllNodes() {
		s.effort.modelNodes++
	}
	err = attempt(func() {
		var inputs []lowering.Value
		for _, input := range graph.Inputs {
			inputs = append(inputs, addInput(b, input, options, presumed.ties))
		}
		for i, v := range s.lowerGraph(b, graph, inputs, 0) {
			addOutput(b, graph.Outputs[i], v, options)
		}
		addStates(b.Program, options)
	})
	return b.Program, err
}

// attempt runs lower and returns the TypeError or refusal that ended it.
func attempt(lower func()) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case lowering.Refusal:
			err = errors.New(p.Message)
		default:
			panic(p)
		}
	}()
	return ir.Catch(lower)
}
