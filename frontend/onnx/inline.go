package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// FunctionID is what a node must match to call a function.
type FunctionID struct{ Domain, Name, Overload string }

// ID returns the function's identity.
func (f *Function) ID() FunctionID { return FunctionID{f.Domain, f.Name, f.Overload} }

// Callee returns the identity of the function that the node calls, if the model has one.
func (n *Node) Callee() FunctionID { return FunctionID{n.Domain, n.OpType, n.Overload} }

// InlineFunctions returns a copy of the model in which every call of a local function is
// replaced by the function's body. Values outside functions keep their names.
func (m *Model) InlineFunctions() (*Model, error) {
	inlined := *m
	inlined.Functions, inlined.Opsets = nil, maps.Clone(m.Opsets)
	if len(m.Functions) == 0 {
		inlined.Graph = m.Graph.Clone()
		return &inlined, nil
	}
	x := inliner{functions: map[FunctionID]*Function{}, names: NewNamer(m.Graph), sizes: map[*Function]int{}, opset: max(m.Opsets[""], 1)}
	for _, f := range m.Functions {
		if x.functions[f.ID()] == nil {
			x.functions[f.ID()] = f
		}
	}
	// Counting first refuses an exponential expansion without building any of it.
	if _, err := x.size(m.Graph, nil); err != nil {
		return nil, err
	}
	var err error
	inlined.Graph, err = x.graph(m.Graph, &frame{})
	if err != nil {
		return nil, err
	}
	for n := range inlined.Graph.AllNodes() {
		if inlined.Opsets[n.Domain] == 0 && n.Opset > 0 && inlined.Opsets != nil {
			inlined.Opsets[n.Domain] = n.Opset
		}
	}
	return &inlined, nil
}

type inliner struct {
	functions    map[FunctionID]*Function
	sizes        map[*Function]int
	names        *Namer
	opset        int // of ai.onnx
	nodes, depth int
}

// frame is one graph being copied. A call's own frame has no outer one, so that its
// body cannot see the caller's names.
type frame struct {
	call    *Node            // nil outside functions, where nothing is renamed
	attrs   map[string]bound // the call's attributes and the function's defaults
	renamed map[string]string
	outer   *frame
}

// bound is an attribute with the frame that gives meaning to the names in its graphs.
type bound struct {
	attr  *Attr
	frame *frame
}

func (f *frame) lookup(name string) string {
	for ; f != nil; f = f.outer {
		if renamed, ok := f.renamed[name]; ok {
			return renamed
		}
	}
	return name
}

func (f *frame) lookupAll(names []string) []string {
	renamed := slices.Clone(names)
	for i, name := range names {
		renamed[i] = f.lookup(name)
	}
	return renamed
}

// attr resolves a reference; the result is false for an attribute that the call left out.
func (f *frame) attr(a *Attr) (bound, bool) {
	if a.Ref == "" {
		return bound{a, f}, true
	}
	b, ok := f.attrs[a.Ref]
	return b, ok
}

var errExpansion = fmt.Errorf("expanding the model's functions gives more than the limit of %d nodes", MaxNodes)

// size returns how many nodes and calls expanding g goes through.
func (x *inliner) size(g *Graph, stack []*Function) (int, error) {
	total := 0
	for n := range g.AllNodes() {
		f := x.functions[n.Callee()]
		if _, counted := x.sizes[f]; f != nil && !counted {
			if slices.Contains(stack, f) {
				return 0, fmt.Errorf("function %q calls itself, and ONNX forbids recursive functions; export the repetition as a Loop", f.Name)
			}
			if len(stack) >= MaxNesting {
				return 0, fmt.Errorf("function calls are nested beyond the limit of %d levels", MaxNesting)
			}
			size, err := x.size(f.Body(), append(stack, f))
			if err != nil {
				return 0, err
			}
			x.sizes[f] = size
		}
		total += 1 + x.sizes[f]
		if total > MaxNodes {
			return 0, errExpansion
		}
	}
	return total, nil
}

// define gives a name of a function's body a fresh one, unless it is already bound.
func (x *inliner) define(f *frame, name string) string {
	if f.call == nil || name == "" {
		return name
	}
	if _, ok := f.renamed[name]; !ok {
		f.renamed[name] = x.names.Fresh(f.call.Name + "/" + name)
	}
	return f.renamed[name]
}

func (x *inliner) graph(g *Graph, outer *frame) (*Graph, error) {
	f := &frame{outer.call, outer.attrs, map[string]string{}, outer}
	out := *g
	out.Inputs, out.Outputs, out.ValueInfo = copies(g.Inputs), copies(g.Outputs), copies(g.ValueInfo)
	out.Initializers, out.Nodes = copies(g.Initializers), nil
	for _, in := range out.Inputs {
		in.Name = x.define(f, in.Name)
	}
	for _, init := range out.Initializers {
		init.Name = x.define(f, init.Name)
	}
	if err := x.expand(&out, g.Nodes, f); err != nil {
		return nil, err
	}
	for _, v := range slices.Concat(out.Outputs, out.ValueInfo) {
		v.Name = f.lookup(v.Name)
	}
	return &out, nil
}

// expand appends copies of nodes to out, with calls replaced.
func (x *inliner) expand(out *Graph, nodes []*Node, f *frame) error {
	// Graphs passed as attributes can multiply what size counted.
	x.nodes += len(nodes)
	if x.nodes > MaxNodes {
		return errExpansion
	}
	x.depth++
	if x.depth > 2*MaxNesting+1 {
		return errNesting
	}
	defer func() { x.depth-- }()
	for _, n := range nodes {
		clone := *n
		clone.Inputs, clone.Outputs, clone.Attrs = f.lookupAll(n.Inputs), slices.Clone(n.Outputs), nil
		for i, name := range n.Outputs {
			clone.Outputs[i] = x.define(f, name)
		}
		if f.call != nil {
			clone.Name = f.call.Name + "/" + cmp.Or(n.Name, n.OpType)
		}
		var err error
		if callee := x.functions[n.Callee()]; callee != nil {
			err = x.call(out, callee, &clone, n.Attrs, f)
		} else {
			clone.Attrs, err = x.attrs(n.Attrs, f)
			out.Nodes = append(out.Nodes, &clone)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *inliner) attrs(attrs []*Attr, f *frame) (resolved []*Attr, err error) {
	for _, a := range attrs {
		b, ok := f.attr(a)
		if !ok {
			continue
		}
		value := *b.attr
		value.Name = a.Name
		value.replaceGraphs(func(g *Graph) *Graph {
			if err == nil {
				g, err = x.graph(g, b.frame)
			}
			return g
		})
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, &value)
	}
	return resolved, nil
}

// call expands one call, whose inputs and outputs already have their final names.
func (x *inliner) call(out *Graph, callee *Function, call *Node, attrs []*Attr, caller *frame) error {
	if len(call.Inputs) > len(callee.Inputs) || len(call.Outputs) > len(callee.Outputs) {
		return fmt.Errorf("%v has %d inputs and %d outputs, but its function has %d and %d; export the model again",
			call, len(call.Inputs), len(call.Outputs), len(callee.Inputs), len(callee.Outputs))
	}
	call.Name = cmp.Or(call.Name, callee.Name)
	f := &frame{call: call, attrs: map[string]bound{}, renamed: map[string]string{}}
	for _, a := range callee.Defaults {
		f.attrs[a.Name] = bound{a, f}
	}
	for _, a := range attrs {
		if b, ok := caller.attr(a); ok {
			f.attrs[a.Name] = b
		}
	}
	for i, name := range callee.Inputs {
		f.renamed[name] = "" // a missing input is an omitted optional one
		if i < len(call.Inputs) && name != "" {
			f.renamed[name] = call.Inputs[i]
		}
	}
	// An output that is an input, or another output, has no node of its own to name.
	var aliases []int
	for i, name := range call.Outputs {
		if name == "" {
			continue
		}
		if _, taken := f.renamed[callee.Outputs[i]]; taken {
			aliases = append(aliases, i)
		} else {
			f.renamed[callee.Outputs[i]] = name
		}
	}
	if err := x.expand(out, callee.Nodes, f); err != nil {
		return err
	}
	for _, i := range aliases {
		out.Nodes = append(out.Nodes, &Node{
			Name: call.Name + "/Identity", OpType: "Identity", Opset: cmp.Or(callee.Opsets[""], x.opset),
			Inputs: []string{f.lookup(callee.Outputs[i])}, Outputs: []string{call.Outputs[i]},
		})
	}
	return nil
}
