package testfolder

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/internal/tensorfile"
)

// ChannelsLast returns the data set with axis 1 of the named inputs and outputs moved to the end.
func (s DataSet) ChannelsLast(names []string) DataSet {
	s.Inputs, s.Outputs = maps.Clone(s.Inputs), maps.Clone(s.Outputs)
	for _, values := range []map[string]tensorfile.Value{s.Inputs, s.Outputs} {
		for name, v := range values {
			if t := v.Tensor; slices.Contains(names, name) && t != nil && len(t.Shape) > 2 {
				strides := make([]int, len(t.Shape))
				for axis, stride := len(strides)-1, 1; axis >= 0; axis, stride = axis-1, stride*t.Shape[axis] {
					strides[axis] = stride
				}
				last := func(ns []int) []int { return slices.Concat(ns[:1], ns[2:], ns[1:2]) }
				values[name] = tensorfile.Value{Tensor: t.Strided(0, last(strides), last(t.Shape))}
			}
		}
	}
	return s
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
