package codegen

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

// launchers are the methods of the frame through which steps call kernels. A launcher takes
// operands and sizes, and works out how to divide the work.
type launchers struct {
	declarations              []jen.Code
	names                     map[string]string // by launcherKey
	counts                    map[string]int    // by kernel
	mostOperands, mostExtents int
}

func newLaunchers() *launchers {
	return &launchers{names: map[string]string{}, counts: map[string]int{}}
}

// directCycles returns the work of a launch that is one plain call: it has one share, or is
// too little to share.
func directCycles(a *plan.Launch) (cycles int, direct bool) {
	cycles, known := a.Shares.Mul(a.ShareCycles).Const()
	if !known {
		return engine.CallCycles, a.IsSingle()
	}
	return cycles, a.IsSingle() || a.Shares.IsConst() && cycles < 2*engine.ThreadCycles
}

// launchCycles returns the work that a launch does without looking at the context.
func launchCycles(a *plan.Launch) int {
	if cycles, direct := directCycles(a); direct {
		return cycles
	}
	return 0
}

// launch writes the step of a launch.
func (w *stepWriter) launch(who jen.Code, a *plan.Launch) jen.Code {
	var args []jen.Code
	for _, o := range a.Operands {
		args = append(args, w.address(o))
	}
	if a.IsSingle() && a.Scratch == dim.Zero && len(a.Parameters) == 0 {
		return kernelCall(a, args)
	}
	name := w.launchers.nameFor(a, w.plan.ParameterNames(a))
	sizes := func() []jen.Code { return w.sizes.list(a.Arguments, w.sizes.wide) }
	if _, direct := directCycles(a); !direct {
		args = slices.Insert(args, 0, who)
	}
	call := frame(name).Call(append(args, sizes()...)...)
	// Scratch memory comes first, because reserving it may move what the operands point to.
	switch {
	case a.Scratch == dim.Zero:
		return call
	case a.Scratch.IsConst():
		return frame("Scratch").Call(who, number(a.Scratch.Offset())).Line().Add(call)
	}
	return frame(name + scratchSuffix).Call(append([]jen.Code{who}, sizes()...)...).Line().Add(call)
}

// kernelCall calls a launch's kernel with some arguments, and then the bits of its constants.
func kernelCall(a *plan.Launch, args []jen.Code) jen.Code {
	for _, bits := range a.Constants {
		args = append(args, jen.Id(fmt.Sprintf("%#x", int32(bits))))
	}
	return jen.Id(a.Kernel).Call(args...)
}

const scratchSuffix = "Scratch"

// nameFor returns the name of a launch's launcher, which it declares unless an equal one exists.
func (ls *launchers) nameFor(a *plan.Launch, parameters []string) string {
	key := launcherKey(a)
	if ls.names[key] != "" {
		return ls.names[key]
	}
	name := a.Kernel
	ls.counts[name]++
	if ls.counts[name] > 1 {
		name += "_" + strconv.Itoa(ls.counts[name])
	}
	ls.names[key] = name
	l := &launcher{Launch: a, name: name, parameters: parameters}
	if !a.Scratch.IsConst() {
		ls.declarations = append(ls.declarations, l.scratchMethod())
	}
	ls.declarations = append(ls.declarations, l.method())
	if _, direct := directCycles(a); !direct {
		ls.mostOperands, ls.mostExtents = max(ls.mostOperands, len(a.Operands)), max(ls.mostExtents, len(a.Ints()))
	}
	return name
}

// launcherKey is equal for launches that one launcher serves.
func launcherKey(a *plan.Launch) string {
	key := fmt.Sprint(a.Kernel, " ", len(a.Parameters), a.Constants)
	for _, d := range append(a.Ints(), a.Shares, a.ShareCycles, a.Scratch) {
		key += " " + d.FormatWith(func(atom *dim.Atom) string {
			if i := slices.Index(a.Parameters, atom.Dim()); i >= 0 {
				return fmt.Sprint("$", i, fmt.Sprint(atom.Dim().Bounds()))
			}
			return ""
		})
	}
	return key
}

// launcher writes the methods for one launch.
type launcher struct {
	*plan.Launch
	name       string
	parameters []string
}

// locals is the arithmetic of one method. An atom that is used more than once gets a variable.
type locals struct {
	arithmetic
	names       map[*dim.Atom]string
	uses        map[*dim.Atom]int
	definitions []jen.Code
}

// newLocals prepares for expressions of some dims, each of which is then written once.
func (l *launcher) newLocals(dims ...dim.Dim) *locals {
	s := &locals{names: map[*dim.Atom]string{}, uses: map[*dim.Atom]int{}}
	for i, symbol := range l.Parameters {
		s.names[symbol.Atom()] = l.parameters[i]
	}
	s.count(dims)
	s.atom = s.value
	return s
}

func (s *locals) count(dims []dim.Dim) {
	for _, a := range atomsOf(dims...) {
		s.uses[a]++
		if s.uses[a] == 1 {
			s.count(a.Args)
		}
	}
}

func (s *locals) value(a *dim.Atom) *jen.Statement {
	switch {
	case s.names[a] != "":
	case s.uses[a] == 1:
		return s.compute(a, true)
	default:
		value := s.compute(a, false)
		s.names[a] = "cut" + strconv.Itoa(len(s.definitions)+1)
		s.definitions = append(s.definitions, jen.Id(s.names[a]).Op(":=").Add(value))
	}
	return jen.Id(s.names[a])
}

func identifiers(names []string) (list []jen.Code) {
	for _, name := range names {
		list = append(list, jen.Id(name))
	}
	return list
}

// paramsOf declares parameters of one type, if there are any.
func paramsOf(names []jen.Code, goType jen.Code) jen.Code {
	if len(names) == 0 {
		return jen.Null()
	}
	return jen.List(names...).Add(goType)
}

func (l *launcher) scratchMethod() jen.Code {
	s := l.newLocals(l.Shares, l.Scratch)
	reserve := frame("Scratch").Call(jen.Id("who"), s.checked(l.Scratch))
	if !l.Shares.IsConst() {
		reserve = jen.If(s.wide(l.Shares).Op(">").Lit(0)).Block(reserve)
	}
	return jen.Func().Params(frameParam()).Id(l.name+scratchSuffix).
		Params(jen.Id("who").String(), paramsOf(identifiers(l.parameters), jen.Int64())).Block(append(s.definitions, reserve)...)
}

func (l *launcher) method() jen.Code {
	var operands []jen.Code
	for i := range l.Operands {
		operands = append(operands, jen.Id("p"+strconv.Itoa(i)))
	}
	params := []jen.Code{paramsOf(operands, unsafePointer()), paramsOf(identifiers(l.parameters), jen.Int64())}
	declaration := jen.Func().Params(frameParam()).Id(l.name)
	if _, direct := directCycles(l.Launch); direct {
		return declaration.Params(params...).Block(l.plainCall(operands)...)
	}
	return declaration.Params(append([]jen.Code{jen.Id("who").String()}, params...)...).Block(l.sharedCall(operands)...)
}

func (l *launcher) plainCall(args []jen.Code) []jen.Code {
	s := l.newLocals(l.Ints()...)
	if l.Scratch != dim.Zero {
		args = append(args, frame("scratch").Dot("data"))
	}
	args = append(args, s.list(l.Ints(), s.saturated)...)
	if !l.IsSingle() {
		args = append(args, jen.Lit(0), s.index(l.Shares))
	}
	return append(s.definitions, kernelCall(l.Launch, args))
}

// sharedCall goes through the frame, since a function that captured its arguments would be allocated.
func (l *launcher) sharedCall(operands []jen.Code) []jen.Code {
	ints := l.Ints()
	s := l.newLocals(append(slices.Clone(ints), l.Shares, l.ShareCycles, l.Scratch)...)
	code := []jen.Code{frame("PassOperands").Call(operands...)}
	var args, unpack []jen.Code
	pointers, extents := frame("operands"), frame("extents")
	if len(ints) > 0 {
		unpack = append(unpack, jen.List(jen.Id("p"), jen.Id("e")).Op(":=").List(jen.Op("&").Add(pointers), jen.Op("&").Add(extents)))
		pointers, extents = jen.Id("p"), jen.Id("e")
	}
	for i := range operands {
		args = append(args, jen.Add(pointers).Index(jen.Lit(i)))
	}
	scratch := jen.Id("_")
	if l.Scratch != dim.Zero {
		scratch = jen.Id("scratch")
		args = append(args, scratch)
	}
	for i := range ints {
		args = append(args, jen.Add(extents).Index(jen.Lit(i)))
	}
	if len(ints) > 0 {
		code = append(code, frame("PassExtents").Call(s.list(ints, s.wide)...))
	}
	body := jen.Func().Params(frameParam(), jen.Add(scratch, unsafePointer()), jen.List(jen.Id("first"), jen.Id("end")).Int()).
		Block(append(unpack, kernelCall(l.Launch, append(args, jen.Id("first"), jen.Id("end"))))...)
	code = append(code, frame("Launch").Call(jen.Id("who"), s.wide(l.Shares), s.wide(l.ShareCycles), s.wide(l.Scratch), body))
	return append(s.definitions, code...)
}
