package codegen

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/emit"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

// launchers are the methods of the frame through which steps call kernels. A launcher takes
// operands and sizes, and works out how to divide the work.
type launchers struct {
	machines                  []target.Machine // that the package has kernels for
	declarations              []jen.Code
	names                     map[string]string // by launcherKey
	counts                    map[string]int    // by kernel
	mostOperands, mostExtents int
}

func newLaunchers(targets emit.Targets) *launchers {
	return &launchers{machines: targets.Machines(), names: map[string]string{}, counts: map[string]int{}}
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

// onItsTiers runs a launch's code only on the tiers that call its kernel.
func onItsTiers(a *plan.Launch, code jen.Code) jen.Code {
	for _, feature := range target.Tested {
		if a.Needs&feature.Features != 0 {
			code = jen.If(tier(feature.Name)).Block(code)
		} else if a.Without&feature.Features != 0 {
			code = jen.If(jen.Op("!").Add(tier(feature.Name))).Block(code)
		}
	}
	return code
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
	l := &launcher{Launch: a, name: name, parameters: parameters, calls: callsOn(ls.machines, a)}
	if !a.Scratch.IsConst() {
		ls.declarations = append(ls.declarations, l.scratchMethod())
	}
	ls.declarations = append(ls.declarations, l.method())
	if _, direct := directCycles(a); !direct {
		ls.mostOperands, ls.mostExtents = max(ls.mostOperands, len(a.Operands)), max(ls.mostExtents, a.IntCount())
	}
	return name
}

// launcherKey is equal for launches that one launcher serves.
func launcherKey(a *plan.Launch) string {
	key := fmt.Sprint(a.Kernel, " ", len(a.Parameters), a.Constants)
	for _, d := range a.Dims() {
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
	calls      []tierCall
}

// tierCall is how some tiers call a kernel.
type tierCall struct {
	kernel.Call
	tiers []jen.Code
}

// callsOn returns the different calls that some machines make of a launch's kernel. There is at least one.
func callsOn(machines []target.Machine, a *plan.Launch) (calls []tierCall) {
	for _, m := range machines {
		if !a.RunsOn(m) {
			continue
		}
		c := a.CallOn(m)
		i := slices.IndexFunc(calls, func(other tierCall) bool {
			return slices.Equal(c.Ints, other.Ints) && c.Shares == other.Shares && c.ShareCycles == other.ShareCycles
		})
		if i < 0 {
			i, calls = len(calls), append(calls, tierCall{Call: c})
		}
		calls[i].tiers = append(calls[i].tiers, jen.Id(emit.TierName(m)))
	}
	if calls == nil {
		return []tierCall{{}}
	}
	return calls
}

// byTier runs the code for the call of the tier that runs, so that no other tier's blocks are worked out.
func (l *launcher) byTier(code func(kernel.Call) []jen.Code) []jen.Code {
	if len(l.calls) == 1 {
		return code(l.calls[0].Call)
	}
	var cases []jen.Code
	for _, c := range l.calls[1:] {
		cases = append(cases, jen.Case(c.tiers...).Block(code(c.Call)...))
	}
	return []jen.Code{jen.Switch(jen.Id(emit.TierVariable)).Block(append(cases, jen.Default().Block(code(l.calls[0].Call)...))...)}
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
		return declaration.Params(params...).Block(l.byTier(func(c kernel.Call) []jen.Code { return l.plainCall(c, slices.Clip(operands)) })...)
	}
	return declaration.Params(append([]jen.Code{jen.Id("who").String()}, params...)...).Block(l.sharedCall(operands)...)
}

func (l *launcher) plainCall(c kernel.Call, args []jen.Code) []jen.Code {
	s := l.newLocals(c.Ints...)
	if l.Scratch != dim.Zero {
		args = append(args, frame("scratch").Dot("data"))
	}
	args = append(args, s.list(c.Ints, s.saturated)...)
	for range l.IntCount() - len(c.Ints) {
		args = append(args, jen.Lit(0))
	}
	if !l.IsSingle() {
		args = append(args, jen.Lit(0), s.index(l.Shares))
	}
	return append(s.definitions, kernelCall(l.Launch, args))
}

// sharedCall goes through the frame, since a function that captured its arguments would be allocated.
func (l *launcher) sharedCall(operands []jen.Code) []jen.Code {
	var args, unpack []jen.Code
	pointers, extents := frame("operands"), frame("extents")
	if l.IntCount() > 0 {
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
	for i := range l.IntCount() {
		args = append(args, jen.Add(extents).Index(jen.Lit(i)))
	}
	body := jen.Func().Params(frameParam(), jen.Add(scratch, unsafePointer()), jen.List(jen.Id("first"), jen.Id("end")).Int()).
		Block(append(unpack, kernelCall(l.Launch, append(args, jen.Id("first"), jen.Id("end"))))...)
	code := []jen.Code{frame("PassOperands").Call(operands...)}
	if len(l.calls) > 1 {
		code, body = append(code, jen.Id("do").Op(":=").Add(body)), jen.Id("do")
	}
	return append(code, l.byTier(func(c kernel.Call) (code []jen.Code) {
		s := l.newLocals(append(c.Ints, c.Shares, c.ShareCycles, l.Scratch)...)
		if len(c.Ints) > 0 {
			code = append(code, frame("PassExtents").Call(s.list(c.Ints, s.wide)...))
		}
		code = append(code, frame("Launch").Call(jen.Id("who"), s.wide(c.Shares), s.wide(c.ShareCycles), s.wide(l.Scratch), body))
		return append(s.definitions, code...)
	})...)
}
