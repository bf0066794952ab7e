package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Alternatives returns the values that v may be, looking through Ifs.
func (v *Value) Alternatives() []*Value {
	if _, ok := OpOf[*If](v); !ok {
		return []*Value{v}
	}
	at, arms := slices.Index(v.Node.Outputs, v), v.Node.Regions
	return append(arms[0].Results[at].Alternatives(), arms[1].Results[at].Alternatives()...)
}

// MayVanish reports whether one branch gives v no elements whatever the inputs, and another may give it some.
func (v *Value) MayVanish() bool {
	all := v.Alternatives()
	filled := slices.DeleteFunc(slices.Clone(all), func(v *Value) bool { return v.Count().Is(0) })
	return 0 < len(filled) && len(filled) < len(all)
}

// DependsOn reports whether v may be computed from the elements of source.
func (v *Value) DependsOn(source *Value) bool {
	seen := map[*Node]bool{}
	for todo := []*Value{v}; len(todo) > 0; todo = todo[1:] {
		n := todo[0].Node
		if todo[0] == source {
			return true
		}
		if n == nil || seen[n] {
			continue
		}
		seen[n] = true
		todo = append(todo, n.Inputs...)
		for _, r := range n.Regions {
			todo = append(todo, r.Results...)
		}
	}
	return false
}

// CacheAxis is the axis of positions in the operands of kernels.AppendToCache.
const CacheAxis = 2

// AppendAxis returns the axis along which v's own node appends to past, or -1. AppendToCache may
// also overwrite positions, so it counts only if nothing else reads past.
func (v *Value) AppendAxis(past *Value) int {
	if v.Node == nil || len(v.Node.Inputs) == 0 || v.Node.Inputs[0] != past {
		return -1
	}
	axis := -1
	switch op := v.Node.Op.(type) {
	case *Concat:
		axis = op.Axis
	case *Call:
		if op.Func == library.AppendToCache && past.Uses == 1 && dim.AtMost(past.Shape[CacheAxis], v.Shape[CacheAxis]) {
			axis = CacheAxis
		}
	}
	if axis < 0 || past.Shape[axis].IsConst() || !slices.Equal(WithDim(past.Shape, axis, v.Shape[axis]), v.Shape) {
		return -1
	}
	return axis
}
