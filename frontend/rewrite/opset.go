package rewrite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// An upgrade rewrites a node of an older opset, in place, to mean the same from version on.
// Operators that only gained types, attributes or optional inputs need none.
type upgrade struct {
	version int
	ops     []string
	apply   func(e *editor, n *onnx.Node) error
}

// upgrades is in order of version.
var upgrades = []upgrade{
	{9, []string{"BatchNormalization"}, upgradeSpatial},
	{9, []string{"Upsample"}, toInputs("scales")},
	{9, []string{"MeanVarianceNormalization"}, refuse("its attributes were replaced")},
	{9, []string{"Scan"}, refuse("its batch axis was removed")},
	{10, []string{"Upsample"}, rename("Resize")},
	{10, []string{"Slice"}, toInputs("starts", "ends", "axes")},
	{10, []string{"DynamicSlice"}, rename("Slice")},
	{10, []string{"Affine", "Crop", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh"}, refuse("it was withdrawn")},
	{10, []string{"TopK"}, toInputs("k")},
	{10, []string{"Dropout"}, onlyFirstOutput},
	{11, []string{"Clip"}, toInputs("min", "max")},
	{11, []string{"Pad"}, toInputs("pads", "value")},
	{11, []string{"Resize"}, upgradeResize11},
	{11, []string{"Scatter"}, rename("ScatterElements")},
	{12, []string{"Dropout"}, toInputs("ratio")},
	{13, []string{"Squeeze", "Unsqueeze", "ReduceSum"}, toInputs("axes")},
	{13, []string{"Split"}, toInputs("split")},
	{13, []string{"Softmax", "LogSoftmax", "Hardmax"}, upgradeSoftmax},
	{13, []string{"Resize"}, upgradeResize13},
	{14, []string{"BatchNormalization"}, onlyFirstOutput},
	{16, []string{"RoiAlign"}, upgradeRoiAlign},
	{18, []string{
		"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSumSquare",
	}, toInputs("axes")},
	{18, []string{"Split"}, upgradeSplit},
	{20, []string{"DFT"}, upgradeDFT},
	{20, []string{"GridSample"}, upgradeGridSample},
	{21, []string{"GroupNormalization"}, upgradeGroupNorm},
	{28, []string{"ReduceLogSum", "ReduceLogSumExp"}, onlyFloats},
}

// irVersionOf returns the IR version that came with an opset.
func irVersionOf(opset int) int64 {
	firstOpsets := []int{9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28} // of IR versions 4, 5, ...
	later, _ := slices.BinarySearch(firstOpsets, opset+1)
	return int64(3 + later)
}

// errNeedsCaller stops an upgrade inside a function, where types and attributes are open.
var errNeedsCaller = errors.New("it depends on the function's caller")

// raiseOpset moves the whole model, functions included, to a later ai.onnx opset.
func (o *optimizer) raiseOpset(target int) error {
	switch {
	case target > frontend.MaxOpset:
		return fmt.Errorf("--opset %d: onnxc knows opsets up to %d", target, frontend.MaxOpset)
	case target < o.opset:
		return fmt.Errorf("--opset %d: the model is at opset %d, and an opset can only be raised", target, o.opset)
	case target == o.opset:
		return nil
	case 0 < o.opset && o.opset < 7:
		return fmt.Errorf("--opset %d: the model is at opset %d, and only opsets from 7 can be raised; export it again", target, o.opset)
	}
	o.opset, o.model.Opsets[""] = target, target
	o.model.IRVersion = max(o.model.IRVersion, irVersionOf(target))
	for _, f := range o.model.Functions {
		body := f.Body().Clone()
		inner := &optimizer{functions: o.functions, facts: &frontend.Facts{}, names: onnx.NewNamer(body), opset: target, inFunction: true, pinned: map[string]bool{}}
		if err := inner.upgradeGraphs(body); err != nil {
			return fmt.Errorf("--opset %d: function %q: %w", target, f.Name, err)
		}
		f.Nodes = body.Nodes
		if f.Opsets[""] != 0 {
			f.Opsets[""] = target
		}
	}
	if err := o.upgradeGraphs(o.model.Graph); err != nil {
		return fmt.Errorf("--opset %d: %w", target, err)
	}
	return nil
}

func (o *optimizer) upgradeGraphs(root *onnx.Graph) error {
	for g := range root.Graphs() {
		e := o.edit(g)
		for _, n := range g.Nodes {
			for _, u := range upgrades {
				if !o.isStandard(n) || !is(n, u.ops...) || u.version <= n.Opset || u.version > o.opset {
					continue
				}
				var err error
				switch {
				case len(n.Inputs) == 0 || len(n.Outputs) == 0:
					err = errors.New("it lacks an input or output")
				case slices.ContainsFunc(n.Attrs, func(a *onnx.Attr) bool { return a.Ref != "" }):
					err = errNeedsCaller
				default:
					err = u.apply(e, n)
				}
				if err != nil {
					return fmt.Errorf("%v cannot be raised to opset %d: %w; ask for a lower opset, or export the model again", n, u.version, err)
				}
			}
			if n.Domain == "" {
				n.Opset = o.opset
			}
			e.keep(n)
		}
		g.Nodes = e.nodes
	}
	return nil
}

func refuse(reason string) func(*editor, *onnx.Node) error {
	return func(*editor, *onnx.Node) error { return errors.New(reason) }
}

func rename(op string) func(*editor, *onnx.Node) error {
	return func(_ *editor, n *onnx.Node) error {
		n.OpType = op
		return nil
	}
}

// toInputs turns attributes into inputs 1, 2 and so on.
func toInputs(names ...string) func(*editor, *onnx.Node) error {
	return func(e *editor, n *onnx.Node) error {
		for i, name := range names {
			a := takeAttr(n, name)
			if a == nil || name == "value" && a.Float == 0 || a.Kind == onnx.AttrInts && len(a.Ints) == 0 && name != "pads" {
				continue
			}
			var t *ir.Tensor
			switch a.Kind {
			case onnx.AttrInt:
				t = ir.VectorOf(a.Int)
			case onnx.AttrInts:
				t = ir.VectorOf(a.Ints...)
			case onnx.AttrFloats:
				t = ir.VectorOf(a.Floats...)
			default:
				elem, err := e.elemOf(n.Input(0))
				if is(n, "Dropout") {
					elem = ir.Float32
				} else if err != nil {
					return err
				}
				t = ir.NewTensor(elem)
				t.SetFloat(0, float64(a.Float))
			}
			setInput(n, i+1, e.constant(n.Outputs[0]+"_"+name, rounded(t)))
		}
		return nil
	}
}

// elemOf returns a value's numeric element type, inferred or else declared.
func (e *editor) elemOf(name string) (ir.DType, error) {
	t, _ := e.typeOf(name)
	for _, v := range slices.Concat(e.graph.Inputs, e.graph.ValueInfo) {
		if t.Elem == ir.Invalid && v.Name == name && v.Type != nil {
			t.Elem = v.Type.Elem
		}
	}
	switch {
	case t.Elem.IsNumber():
		return t.Elem, nil
	case e.inFunction:
		return 0, errNeedsCaller
	}
	return 0, fmt.Errorf("the element type of %q is unknown", name)
}

func upgradeSpatial(_ *editor, n *onnx.Node) error {
	if a := takeAttr(n, "spatial"); a != nil && a.Int == 0 {
		return errors.New("statistics for each element (spatial=0) were removed")
	}
	return nil
}

func onlyFirstOutput(e *editor, n *onnx.Node) error {
	if slices.ContainsFunc(n.Outputs[1:], e.isUsed) {
		return errors.New("its outputs for training changed")
	}
	n.Outputs = n.Outputs[:1]
	return nil
}

func onlyFloats(e *editor, n *onnx.Node) error {
	if t, _ := e.typeOf(n.Input(0)); t.Elem.IsInteger() {
		return errors.New("it no longer takes integers")
	}
	return nil
}

// upgradeResize11 spells out what opset 10 did: no half-pixel shift, and the nearest
// element found by rounding down when enlarging and up when shrinking.
func upgradeResize11(e *editor, n *onnx.Node) error {
	if n.TextOr("mode", "nearest") == "nearest" {
		enlarges, shrinks := false, false
		scales := e.constants[n.Input(1)]
		if fact := e.facts.Values[n.Input(1)]; scales == nil && fact != nil {
			scales = fact.Constant()
		}
		if scales == nil && e.inFunction {
			return errNeedsCaller
		}
		if scales == nil && n.Opset == 10 { // an Upsample, from before that, only enlarges
			return errors.New("its scales are not constant, and enlarging and shrinking round differently")
		}
		for i := 0; scales != nil && scales.Elem.IsFloat() && i < scales.Len(); i++ {
			enlarges, shrinks = enlarges || scales.Float(i) > 1, shrinks || scales.Float(i) < 1
		}
		if enlarges && shrinks {
			return errors.New("it enlarges one axis and shrinks another, which round differently")
		}
		rounding := "floor"
		if shrinks {
			rounding = "ceil"
		}
		setAttr(n, onnx.TextAttr("nearest_mode", rounding))
	} else {
		setAttr(n, onnx.TextAttr("mode", "linear")) // Upsample also called it bilinear
	}
	setAttr(n, onnx.TextAttr("coordinate_transformation_mode", "asymmetric"))
	n.Inputs = []string{n.Input(0), e.constant("no_roi", ir.NewTensor(ir.Float32, 0)), n.Input(1)}
	return nil
}

func upgradeResize13(e *editor, n *onnx.Node) error {
	mode := n.TextOr("coordinate_transformation_mode", "")
	if mode == "tf_half_pixel_for_nn" {
		return errors.New("the mode tf_half_pixel_for_nn was removed")
	}
	if mode != "tf_crop_and_resize" {
		setInput(n, 1, "")
	}
	if sizes, known := e.typeOf(n.Input(3)); n.Input(3) != "" && (!known || sizes.Count() != dim.Zero) {
		setInput(n, 2, "") // the scales were an empty placeholder
	} else {
		n.Inputs = n.Inputs[:min(len(n.Inputs), 3)]
	}
	return nil
}

// upgradeSoftmax keeps the old meaning, which spans every axis from axis on.
func upgradeSoftmax(e *editor, n *onnx.Node) error {
	x, axis := n.Input(0), int64(n.IntOr("axis", 1))
	t, _ := e.typeOf(x)
	first, ok := resolveAxes([]int64{axis}, t.Rank())
	if axis == -1 || ok && dim.Product(t.Shape[first[0]+1:]...) == dim.One {
		setAttr(n, onnx.IntAttr("axis", axis))
		return nil
	}
	rows := e.compute(x+"_rows", "Flatten", []string{x}, onnx.IntAttr("axis", axis))
	flat := e.compute(n.Outputs[0]+"_rows", n.OpType, []string{rows}, onnx.IntAttr("axis", 1))
	n.OpType, n.Inputs, n.Attrs = "Reshape", []string{flat, e.compute(x+"_shape", "Shape", []string{x})}, nil
	if e.opset >= 14 {
		setAttr(n, onnx.IntAttr("allowzero", 1))
	}
	return nil
}

func upgradeRoiAlign(_ *editor, n *onnx.Node) error {
	setAttr(n, onnx.TextAttr("coordinate_transformation_mode", "output_half_pixel"))
	return nil
}

func upgradeSplit(_ *editor, n *onnx.Node) error {
	if n.Input(1) == "" {
		n.Inputs = n.Inputs[:1]
		setAttr(n, onnx.IntAttr("num_outputs", len(n.Outputs)))
	}
	return nil
}

func upgradeDFT(e *editor, n *onnx.Node) error {
	setInput(n, 2, e.constant(n.Outputs[0]+"_axis", ir.TensorOf([]int64{int64(n.IntOr("axis", 1))})))
	takeAttr(n, "axis")
	return nil
}

func upgradeGridSample(_ *editor, n *onnx.Node) error {
	if mode, ok := map[string]string{"bilinear": "linear", "bicubic": "cubic"}[n.TextOr("mode", "")]; ok {
		setAttr(n, onnx.TextAttr("mode", mode))
	}
	return nil
}

// upgradeGroupNorm repeats each group's scale and bias for its channels.
func upgradeGroupNorm(e *editor, n *onnx.Node) error {
	ints := func(values ...int64) string { return e.constant(n.Outputs[0]+"_shape", ir.VectorOf(values...)) }
	channels := e.compute(n.Outputs[0]+"_channels", "Shape", []string{n.Input(0)}, onnx.IntAttr("start", 1), onnx.IntAttr("end", 2))
	repeats := e.compute(n.Outputs[0]+"_repeats", "Div", []string{channels, ints(int64(n.IntOr("num_groups", 1)))})
	for i := 1; i < len(n.Inputs); i++ {
		column := e.compute(n.Inputs[i]+"_column", "Reshape", []string{n.Inputs[i], ints(-1, 1)})
		table := e.compute(n.Inputs[i]+"_table", "Expand", []string{column, repeats})
		n.Inputs[i] = e.compute(n.Inputs[i]+"_by_channel", "Reshape", []string{table, ints(-1)})
	}
	return nil
}
