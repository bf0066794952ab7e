package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// foldPad moves zeros that a Pad adds to the spatial axes into the Conv that reads them.
func foldPad(e *editor, n *onnx.Node) bool {
	pad := e.onlyFrom(n.Input(0), "Pad")
	if !is(n, "Conv") || pad == nil || pad.TextOr("mode", "constant") != "constant" || pad.FloatOr("value", 0) != 0 ||
		pad.Input(2) != "" && !e.isAll(pad.Input(2), 0) {
		return false
	}
	if mode := n.TextOr("auto_pad", "NOTSET"); mode != "NOTSET" && mode != "VALID" {
		return false
	}
	weight, _ := e.typeOf(n.Input(1))
	rank := weight.Rank()
	added, ok := e.padsOfEveryAxis(pad, rank)
	if !ok || rank < 3 || slices.Min(added) < 0 || added[0]|added[1]|added[rank]|added[rank+1] != 0 {
		return false
	}
	pads := slices.Concat(added[2:rank], added[rank+2:])
	if own := n.Attr("pads"); own != nil {
		if len(own.Ints) != len(pads) {
			return false
		}
		for i, amount := range own.Ints {
			pads[i] += amount
		}
	}
	conv := n.Clone()
	conv.Inputs[0] = pad.Input(0)
	takeAttr(conv, "auto_pad")
	setAttr(conv, onnx.IntsAttr("pads", pads...))
	e.emit(conv)
	return true
}

// padsOfEveryAxis returns a Pad's amounts: those before each axis, then those after.
func (e *editor) padsOfEveryAxis(pad *onnx.Node, rank int) ([]int64, bool) {
	pads, ok := e.intList(pad, "pads", 1)
	if pad.Input(3) == "" {
		return pads, ok && len(pads) == 2*rank
	}
	axes, _ := e.intList(pad, "axes", 3)
	axes, _ = resolveAxes(axes, rank)
	if !ok || axes == nil || len(pads) != 2*len(axes) {
		return nil, false
	}
	all := make([]int64, 2*rank)
	for i, axis := range axes {
		all[axis], all[int(axis)+rank] = pads[i], pads[i+len(axes)]
	}
	return all, true
}
