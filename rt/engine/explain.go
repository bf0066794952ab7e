package engine

import (
	"strconv"
	"strings"
)

// SizeRule is what the model demands of an input's size, or of the sum of several.
type SizeRule struct {
	Name                  string
	Symbols               []int
	Least, Most, Multiple int64 // 0 for no demand
}

// brokenRules returns a clause for each rule that the inputs' sizes break.
func (f *Frame) brokenRules() string {
	text := ""
	for _, rule := range f.spec.Rules {
		var size int64
		for _, k := range rule.Symbols {
			size += f.symbols[k]
		}
		is := "; " + rule.Name + " is " + strconv.FormatInt(size, 10)
		switch {
		case rule.Most > 0 && size > rule.Most:
			text += is + ", at most " + strconv.FormatInt(rule.Most, 10)
		case size < rule.Least:
			text += is + ", at least " + strconv.FormatInt(rule.Least, 10)
		case rule.Multiple > 0 && size%rule.Multiple != 0:
			text += "; " + rule.Name + " must be a multiple of " + strconv.FormatInt(rule.Multiple, 10) + ", not " + strconv.FormatInt(size, 10)
		}
	}
	return text
}

// isUnset reports whether the caller left the input's field at its zero value.
func (in *inputPort) isUnset() bool { return in.fed && in.data == nil && len(in.given) == 0 }

// plainInputs returns the inputs that are one of the caller's fields each, unlike the parts of a sequence.
func (f *Frame) plainInputs() []int {
	var plain []int
	specs := f.spec.Inputs
	for i, spec := range specs {
		isPart := i > 0 && specs[i-1].Who == spec.Who || i+1 < len(specs) && specs[i+1].Who == spec.Who
		if !isPart && strings.HasPrefix(spec.Who, "input ") {
			plain = append(plain, i)
		}
	}
	return plain
}

// unsetInputs returns a clause that names the inputs that are not set, or "". Such an input is
// an empty tensor, which some models take, so it is worth a word only once a run has failed.
func (f *Frame) unsetInputs() string {
	var names []string
	for _, i := range f.plainInputs() {
		if f.inputs[i].isUnset() {
			names = append(names, strings.TrimPrefix(f.spec.Inputs[i].Who, "input "))
		}
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return "; input " + names[0] + " is not set"
	}
	return "; inputs " + shortList(names) + " are not set"
}

// inputShapes returns a clause with the shapes of inputs that have been bound, or "".
func (f *Frame) inputShapes() string {
	if f.parent != nil {
		f = f.parent
	}
	var shapes []string
	for _, i := range f.plainInputs() {
		spec := &f.spec.Inputs[i]
		shape := make([]int64, len(spec.Shape))
		for axis, size := range spec.Shape {
			shape[axis] = int64(size)
			if size < 0 {
				shape[axis] = f.symbols[^size]
			}
		}
		shapes = append(shapes, strings.TrimPrefix(spec.Who, "input ")+" "+shapeText(shape))
	}
	if shapes == nil {
		return ""
	}
	return "; input shapes: " + shortList(shapes)
}

func shortList(items []string) string {
	const most = 8
	if len(items) > most {
		return strings.Join(items[:most], ", ") + " and " + strconv.Itoa(len(items)-most) + " more"
	}
	return strings.Join(items, ", ")
}

// refuseLength ends the run because of an input that has no Shape.
func (f *Frame) refuseLength(in *inputPort, spec *InputSpec, problem string) {
	if in.isUnset() {
		f.fail(ErrInput, spec.Who, "it is not set; want shape "+spec.Want)
	}
	f.fail(ErrInput, spec.Who, problem+f.unsetInputs())
}
