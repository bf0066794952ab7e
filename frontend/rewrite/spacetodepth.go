package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// fuseSpaceToDepth recognises SpaceToDepth as a Reshape, Transpose and Reshape, or as a Concat
// of strided slices. The channels must come out in the operator's own order: by row and column
// within the block, then by input channel. PyTorch's pixel_unshuffle has another.
func fuseSpaceToDepth(e *editor, n *onnx.Node) bool {
	var x string
	var block int
	switch {
	case is(n, "Reshape"):
		x, block = e.transposedBlocks(n)
	case is(n, "Concat"):
		x, block = e.slicedBlocks(n)
	}
	from, _ := e.typeOf(x)
	to, _ := e.typeOf(n.Outputs[0])
	// Runtimes have the operator for few types.
	if block < 2 || from.Rank() != 4 || from.Elem != ir.Float32 && from.Elem != ir.Float16 && from.Elem != ir.Float64 {
		return false
	}
	size := dim.Of(block)
	if !slices.Equal(to.Shape, []dim.Dim{from.Shape[0], from.Shape[1].Times(block * block), from.Shape[2].Div(size), from.Shape[3].Div(size)}) {
		return false
	}
	return e.replace(n, "SpaceToDepth", []string{x}, onnx.IntAttr("blocksize", block))
}

func (e *editor) transposedBlocks(n *onnx.Node) (x string, block int) {
	transpose := e.onlyFrom(n.Input(0), "Transpose")
	perm, _ := e.permutation(transpose)
	if len(perm) != 6 {
		return "", 0
	}
	split := e.from(transpose.Input(0), "Reshape")
	if split == nil {
		return "", 0
	}
	from, _ := e.typeOf(split.Input(0))
	blocks, _ := e.typeOf(split.Outputs[0])
	if from.Rank() != 4 || blocks.Rank() != 6 {
		return "", 0
	}
	size := blocks.Shape[3]
	block, fixed := size.Const()
	if !fixed || block < 2 ||
		!slices.Equal(blocks.Shape, []dim.Dim{from.Shape[0], from.Shape[1], from.Shape[2].Div(size), size, from.Shape[3].Div(size), size}) {
		return "", 0
	}
	isUnit := func(axis int64) bool { return blocks.Shape[axis] == dim.One } // such an axis may go anywhere
	if !slices.Equal(slices.DeleteFunc(perm, isUnit), slices.DeleteFunc([]int64{0, 3, 5, 1, 2, 4}, isUnit)) {
		return "", 0
	}
	return split.Input(0), block
}

func (e *editor) slicedBlocks(n *onnx.Node) (x string, block int) {
	for block*block < len(n.Inputs) {
		block++
	}
	to, _ := e.typeOf(n.Outputs[0])
	if axis := n.IntOr("axis", 1); block*block != len(n.Inputs) || to.Rank() != 4 || axis != 1 && axis != -3 {
		return "", 0
	}
	for i, name := range n.Inputs {
		source, starts := e.stridedSource(name, int64(block))
		from, _ := e.typeOf(source)
		if i > 0 && source != x || starts != [2]int64{int64(i / block), int64(i % block)} || from.Rank() != 4 ||
			!from.Shape[2].Mod(dim.Of(block)).Is(0) || !from.Shape[3].Mod(dim.Of(block)).Is(0) {
			return "", 0
		}
		x = source
	}
	return x, block
}

// stridedSource follows Slices back until both spatial axes, and no others, have been sliced
// once with the given step. It returns what they slice, and where they start.
func (e *editor) stridedSource(name string, step int64) (string, [2]int64) {
	offsets := [2]int64{-1, -1}
	for slices.Contains(offsets[:], -1) {
		slice := e.from(name, "Slice")
		if slice == nil {
			return "", offsets
		}
		starts, _ := e.intList(slice, "starts", 1)
		axes, _ := e.intList(slice, "axes", 3)
		steps, _ := e.intList(slice, "steps", 4)
		axes, _ = resolveAxes(axes, 4)
		if axes == nil || len(starts) != len(axes) || len(steps) != len(axes) {
			return "", offsets
		}
		for i, axis := range axes {
			if axis < 2 || offsets[axis-2] != -1 || starts[i] < 0 || steps[i] != step {
				return "", offsets
			}
			offsets[axis-2] = starts[i]
		}
		name = slice.Input(0)
	}
	return name, offsets
}
