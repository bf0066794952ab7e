package frontend

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Options adapts a model as it is lowered. Each field is one of the command's flags.
type Options struct {
	Dims         map[string]int      `json:",omitempty"` // --dim
	Shapes       map[string][]string `json:",omitempty"` // --shape: each entry a size or a name, in the model's own axis order
	Consts       map[string]string   `json:",omitempty"` // --const: one value for all elements, or a list with commas
	CustomOps    map[string]string   `json:",omitempty"` // --custom-op: the outputs, by OperatorName
	Outputs      []string            `json:",omitempty"` // --output
	ChannelsLast []string            `json:",omitempty"` // --channels-last
	States       [][2]string         `json:",omitempty"` // --state: input, output
	StatesOnce   [][2]string         `json:",omitempty"` // --state-once
	Last         []string            `json:",omitempty"` // --last
}

// Specialize returns a copy of the model with Shapes, Dims, Consts and Outputs applied.
func Specialize(model *onnx.Model, options Options) (*onnx.Model, error) {
	special := *model
	special.Graph = model.Graph.Clone()
	if err := options.fixInputs(special.Graph); err != nil {
		return nil, err
	}
	if len(options.Outputs) > 0 {
		pruned, err := special.Graph.Prune(options.keptOutputs())
		if err != nil {
			return nil, fmt.Errorf("--output: %w", err)
		}
		special.Graph = pruned
	}
	return &special, nil
}

// fixInputs applies Shapes, Dims and Consts to g. An input that becomes a constant leaves g.Inputs.
func (o Options) fixInputs(g *onnx.Graph) error {
	for _, name := range slices.Sorted(maps.Keys(o.Shapes)) {
		if err := setShape(g, name, o.Shapes[name]); err != nil {
			return fmt.Errorf("--shape %s: %w", name, err)
		}
	}
	known := dimNames(g)
	for _, name := range slices.Sorted(maps.Keys(o.Dims)) {
		if err := setDim(g, name, o.Dims[name], known); err != nil {
			return fmt.Errorf("--dim %s: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Consts)) {
		if err := setConst(g, name, o.Consts[name]); err != nil {
			return fmt.Errorf("--const %s: %w", name, err)
		}
	}
	return nil
}

func namesOf(values []*onnx.ValueInfo) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = v.Name
	}
	return names
}

// listNames quotes the first few names for a message.
func listNames(names []string) string {
	const most = 12
	if len(names) == 0 {
		return "none"
	}
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

func findInput(g *onnx.Graph, name string) (*onnx.ValueInfo, error) {
	if i := slices.Index(namesOf(g.Inputs), name); i >= 0 {
		return g.Inputs[i], nil
	}
	return nil, fmt.Errorf("the model has no input named %q; its inputs are %s", name, listNames(namesOf(g.RunInputs())))
}

// ownTensorType gives a declaration its own copy of its type, and returns the tensor type inside, or nil.
func ownTensorType(v *onnx.ValueInfo) *onnx.Type {
	for t := &v.Type; *t != nil && (*t).Kind != onnx.KindMap; t = &(*t).Inner {
		*t = new(**t)
		if (*t).Kind == onnx.KindTensor {
			(*t).Shape = slices.Clone((*t).Shape)
			return *t
		}
	}
	return nil
}

func setShape(g *onnx.Graph, name string, entries []string) error {
	input, err := findInput(g, name)
	if err != nil {
		return err
	}
	t := ownTensorType(input)
	if t == nil {
		return fmt.Errorf("the input has type %v, which has no shape", input.Type)
	}
	shape := make([]onnx.Dim, len(entries))
	for i, entry := range entries {
		size, err := strconv.ParseInt(entry, 10, 64)
		switch {
		case entry == "?" || entry == "-1":
			shape[i].Size = -1
		case err == nil && 0 <= size && size <= dim.MaxSize:
			shape[i].Size = size
		case entry == "" || strings.ContainsAny(entry[:1], "+-.0123456789"):
			return fmt.Errorf("%q is neither a name nor a size from 0 to %d", entry, dim.MaxSize)
		default:
			shape[i] = onnx.Dim{Size: -1, Name: entry}
		}
	}
	// Some exporters write an unknown rank as an empty shape.
	if len(t.Shape) > 0 && len(t.Shape) != len(shape) {
		return fmt.Errorf("the input is %v, so it needs %d sizes, not %d", t, len(t.Shape), len(shape))
	}
	t.Shape, t.HasShape = shape, true
	return nil
}

func dimNames(g *onnx.Graph) []string {
	var names []string
	for _, input := range g.RunInputs() {
		if t := ownTensorType(input); t != nil {
			for _, d := range t.Shape {
				if d.Size < 0 && d.Name != "" && !slices.Contains(names, d.Name) {
					names = append(names, d.Name)
				}
			}
		}
	}
	return names
}

func setDim(g *onnx.Graph, name string, size int, known []string) error {
	switch {
	case len(known) == 0:
		return fmt.Errorf("no input has a named dimension; fix an input's sizes with --shape")
	case !slices.Contains(known, name):
		return fmt.Errorf("no input has a dimension named %q; the names are %s", name, listNames(known))
	case size < 0 || size > dim.MaxSize:
		return fmt.Errorf("%d is not a size from 0 to %d", size, dim.MaxSize)
	}
	for _, input := range g.Inputs {
		if t := ownTensorType(input); t != nil {
			for i, d := range t.Shape {
				if d.Size < 0 && d.Name == name {
					t.Shape[i] = onnx.Dim{Size: int64(size)}
				}
			}
		}
	}
	return nil
}

func setConst(g *onnx.Graph, name, text string) error {
	input, err := findInput(g, name)
	if err != nil {
		return err
	}
	t := input.Type
	if t == nil || t.Kind != onnx.KindTensor || t.Elem.Storage() == ir.Invalid {
		return fmt.Errorf("an input of type %v cannot be made a constant", t)
	}
	words := []string{text}
	if t.Elem != ir.String {
		words = strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", []", r) })
	}
	shape, err := constShape(t, len(words))
	if err != nil {
		return err
	}
	constant := ir.NewTensor(t.Elem, shape...)
	for i := range constant.Len() {
		if word := words[i%len(words)]; !parseElement(constant, i, word) {
			return fmt.Errorf("%q is not a value of type %v", word, t.Elem)
		}
	}
	g.Inputs = slices.DeleteFunc(g.Inputs, func(v *onnx.ValueInfo) bool { return v == input })
	g.Initializers = slices.DeleteFunc(g.Initializers, func(init *onnx.Initializer) bool { return init.Name == name })
	g.Initializers = append(g.Initializers, &onnx.Initializer{Name: name, Tensor: constant})
	return nil
}

// constShape returns the shape of a constant of which so many values are given.
func constShape(t *onnx.Type, values int) ([]int, error) {
	if !t.HasShape && values != 1 {
		return []int{values}, nil
	}
	var sizes []int64
	var open []int
	for i, d := range t.Shape {
		sizes = append(sizes, d.Size)
		if d.Size < 0 {
			sizes[i], open = 1, append(open, i)
		}
	}
	shape, count, err := onnx.CheckShape(t.Elem, sizes)
	switch {
	case err != nil:
		return nil, err
	case count > ir.MaxFolded:
		return nil, fmt.Errorf("the input is %v, which is too large for a constant", t)
	case len(open) == 0 && (values == 1 || int64(values) == count):
		return shape, nil
	case len(open) == 1 && count > 0 && int64(values)%count == 0:
		shape[open[0]] = values / int(count)
		return shape, nil
	case len(open) > 0:
		return nil, fmt.Errorf("the input is %v, and %d values do not settle its shape; give it with --shape", t, values)
	}
	return nil, fmt.Errorf("the input is %v, so it needs 1 or %d values, not %d", t, count, values)
}

func parseElement(t *ir.Tensor, i int, word string) bool {
	switch {
	case t.Elem == ir.String:
		ir.Data[string](t)[i] = word
		return true
	case t.Elem == ir.Bool:
		truth, err := strconv.ParseBool(word)
		ir.Data[bool](t)[i] = truth
		return err == nil
	case t.Elem.IsFloat():
		x, err := strconv.ParseFloat(word, t.Elem.Storage().Bits())
		t.SetFloat(i, x)
		return err == nil
	case t.Elem.IsSigned():
		x, err := strconv.ParseInt(word, 10, t.Elem.Bits())
		t.SetInt(i, x)
		return err == nil
	}
	x, err := strconv.ParseUint(word, 10, t.Elem.Bits())
	t.SetInt(i, int64(x))
	return err == nil
}

// keptOutputs returns the outputs that Outputs asks for, with those that feed a state.
func (o Options) keptOutputs() []string {
	names := slices.Clone(o.Outputs)
	for _, state := range o.allStates() {
		names = append(names, state[1])
	}
	return names
}

// checkPortNames checks that ChannelsLast, Last and the states name inputs and outputs of g.
func (o Options) checkPortNames(g *onnx.Graph) error {
	inputs, outputs := namesOf(g.Inputs), namesOf(g.Outputs)
	for _, name := range o.ChannelsLast {
		if !slices.Contains(inputs, name) && !slices.Contains(outputs, name) {
			return fmt.Errorf("--channels-last %s: no input or output has that name; the inputs are %s and the outputs %s", name, listNames(inputs), listNames(outputs))
		}
	}
	states := o.allStates()
	for _, name := range o.Last {
		if !slices.Contains(outputs, name) {
			return fmt.Errorf("--last %s: no output has that name; the outputs are %s", name, listNames(outputs))
		}
		if slices.ContainsFunc(states, func(state [2]string) bool { return state[1] == name }) {
			return fmt.Errorf("--last %s: that output is state, which the next step needs whole", name)
		}
	}
	for i, state := range states {
		var fault string
		switch {
		case !slices.Contains(inputs, state[0]):
			fault = fmt.Sprintf("there is no input named %q; the inputs are %s", state[0], listNames(inputs))
		case !slices.Contains(outputs, state[1]):
			fault = fmt.Sprintf("there is no output named %q; the outputs are %s", state[1], listNames(outputs))
		case slices.ContainsFunc(states[:i], func(other [2]string) bool { return other[0] == state[0] || other[1] == state[1] }):
			fault = "an input or output can be in one pair only"
		case slices.Contains(o.ChannelsLast, state[0]) != slices.Contains(o.ChannelsLast, state[1]):
			fault = "--channels-last must name both or neither"
		default:
			continue
		}
		return fmt.Errorf("%s: %s", o.stateFlag(i), fault)
	}
	return nil
}
