package testfolder

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// ChannelsLast returns the data set with axis 1 of the named inputs and outputs moved to the end.
func (s DataSet) ChannelsLast(names []string) DataSet {
	s.Inputs, s.Outputs = maps.Clone(s.Inputs), maps.Clone(s.Outputs)
	for _, values := range []map[string]tensorfile.Value{s.Inputs, s.Outputs} {
		for name, v := range values {
			if t := v.Tensor; slices.Contains(names, name) && t != nil && len(t.Shape) > 2 {
				values[name] = tensorfile.Value{Tensor: withChannelsLast(t)}
			}
		}
	}
	return s
}

func withChannelsLast(t *ir.Tensor) *ir.Tensor {
	strides, _ := dim.Consts(ir.RowMajor(dim.List(t.Shape...)))
	moved := func(axes []int) []int { return slices.Concat(axes[:1], axes[2:], axes[1:2]) }
	return t.Strided(0, moved(strides), moved(t.Shape))
}

// LastPositions returns the data set with only the last position of the named outputs' second-last axis.
func (s DataSet) LastPositions(names []string) DataSet {
	s.Outputs = maps.Clone(s.Outputs)
	for _, name := range names {
		t := s.Outputs[name].Tensor
		if t == nil || len(t.Shape) < 2 || t.Len() == 0 {
			continue
		}
		axis := len(t.Shape) - 2
		positions, width := t.Shape[axis], t.Shape[axis+1]
		rows := t.Strided((positions-1)*width, []int{positions * width, 1}, []int{t.Len() / (positions * width), width})
		s.Outputs[name] = tensorfile.Value{Tensor: rows.Reshaped(slices.Concat(t.Shape[:axis], []int{1, width})...)}
	}
	return s
}
