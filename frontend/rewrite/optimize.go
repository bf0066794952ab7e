// Package rewrite optimises an ONNX model and leaves it standard ONNX: a file for each pass,
// and one table that orders them. Types and constants come from the compiler's lowering.
package rewrite

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// A pass changes one graph and returns how many rewrites it made.
type pass struct {
	name string
	run  func(*optimizer, *onnx.Graph) int
}

// pipeline is every pass, in order. It is repeated until nothing changes, so optimising
// the result again changes nothing either. Any pass may be left out.
var pipeline = []pass{
	{"dead-nodes", (*optimizer).removeDead},
	{"constant-nodes", eachNode(liftConstant)},
	{"constant-folding", foldConstants},
	{"dead-branches", eachNode(takeBranch)},
	{"no-ops", eachNode(removeNoOp)},
	{"common-nodes", eachNode(mergeCommon)},

	// These come before the passes that would break up their patterns.
	{"gelu", eachNode(fuseGelu)},
	{"layer-norm", eachNode(fuseLayerNorm)},
	{"lp-norm", eachNode(fuseLpNorm)},
	{"space-to-depth", eachNode(fuseSpaceToDepth)},

	{"transposes", eachNode(mergeTransposes)},
	{"reshapes", eachNode(simplifyReshapes)},
	{"pad-into-conv", eachNode(foldPad)},
	{"scale-and-bias", eachNode(foldAffine)},
}

// maxRounds is far above the handful that models take, and guards against rules that undo each other.
const maxRounds = 100

func eachNode(r rule) func(*optimizer, *onnx.Graph) int {
	return func(o *optimizer, g *onnx.Graph) int { return o.edit(g).apply(r) }
}

// Names lists the passes in order.
func Names() []string {
	names := make([]string, len(pipeline))
	for i, p := range pipeline {
		names[i] = p.name
	}
	return names
}

// Options says what to do to a model.
type Options struct {
	Model   frontend.Options // its States have no meaning in an ONNX file
	Opset   int              // to raise ai.onnx to, or 0
	Disable []string         // of Names
	// WidenWeights stores as float32 the 16-bit weights that the model casts to that.
	WidenWeights bool
	// After, if set, sees the model whenever a pass has changed it.
	After func(pass string, m *onnx.Model)
}

// Result is an optimised model and an account of what changed.
type Result struct {
	Model         *onnx.Model
	Before, After int // nodes, those of subgraphs included
	// Changes has the steps that changed something, in order. Each is summed over all rounds.
	Changes []Change
	// Notes tell what was passed through without being understood, or left out.
	Notes []string
	// Widened is the type that WidenWeights found weights in, if any.
	Widened ir.DType
}

// Change is what one pass, or one flag, did.
type Change struct {
	Name              string
	Rewrites, Removed int // Removed is negative if nodes were added
}

// optimizer is what the graphs of one model share.
type optimizer struct {
	model      *onnx.Model
	opset      int // of ai.onnx
	facts      *frontend.Facts
	names      *onnx.Namer
	constants  map[string]*ir.Tensor // the initialisers of every graph
	functions  map[onnx.FunctionID]bool
	pinned     map[string]bool // values that subgraphs of unknown operators read
	resized    bool            // flags have fixed input sizes
	remarks    []string        // for Result.Notes
	inFunction bool            // the graph is the body of a function

	widensWeights bool
	widened       ir.DType
}

// Optimize returns an optimised copy of the model, which shares unchanged tensors with it.
func Optimize(m *onnx.Model, options Options) (*Result, error) {
	for _, name := range options.Disable {
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("there is no graph pass %q; the passes are %s", name, strings.Join(Names(), ", "))
		}
	}
	result := &Result{Before: countNodes(m.Graph)}
	o, err := prepare(m, options)
	if errors.Is(err, errNeedsCaller) {
		result.Notes = append(result.Notes, "local functions were inlined, because their operators could not be raised to the new opset otherwise")
		m, err = m.InlineFunctions()
		if err != nil {
			return nil, err
		}
		o, err = prepare(m, options)
	}
	if err != nil {
		return nil, err
	}
	result.After = countNodes(o.model.Graph)
	changes := []Change{{Name: "flags", Removed: result.Before - result.After}}
	for _, p := range pipeline {
		changes = append(changes, Change{Name: p.name})
	}
	for round, changed := 0, true; changed; round++ {
		if err := o.infer(); err != nil {
			return nil, err
		}
		changed = false
		for i, p := range pipeline {
			if round == maxRounds || slices.Contains(options.Disable, p.name) {
				continue
			}
			rewrites := o.run(p)
			if rewrites == 0 {
				continue
			}
			nodes := countNodes(o.model.Graph)
			changes[i+1].Rewrites += rewrites
			changes[i+1].Removed += result.After - nodes
			result.After, changed = nodes, true
			if options.After != nil {
				options.After(p.name, o.model)
			}
		}
	}
	if err := o.contradiction(o.model.Graph); err != nil {
		return nil, err
	}
	o.declareTypes()
	o.nameNodes()
	result.Model, result.Widened, result.Notes = o.model, o.widened, append(result.Notes, o.notes()...)
	result.Changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Rewrites == 0 && c.Removed == 0 })
	return result, nil
}

// prepare copies the model and applies the flags.
func prepare(m *onnx.Model, options Options) (*optimizer, error) {
	if opset := m.Opsets[""]; opset > frontend.MaxOpset {
		return nil, fmt.Errorf("the model uses opset %d, and onnxc knows opsets up to %d; export it with a lower one", opset, frontend.MaxOpset)
	}
	specialized, err := frontend.Specialize(m, options.Model)
	if err != nil {
		return nil, err
	}
	m = new(*specialized)
	m.Graph, m.Opsets, m.Functions = m.Graph.Clone(), maps.Clone(m.Opsets), slices.Clone(m.Functions)
	m.IRVersion = max(m.IRVersion, 4) // from which initialisers need not be inputs
	m.Graph.Inputs = m.Graph.RunInputs()
	o := &optimizer{
		model: m, opset: m.Opsets[""], names: onnx.NewNamer(m.Graph), resized: len(options.Model.Dims)+len(options.Model.Shapes) > 0,
		constants: map[string]*ir.Tensor{}, functions: map[onnx.FunctionID]bool{}, pinned: map[string]bool{}, widensWeights: options.WidenWeights,
	}
	for i, f := range m.Functions {
		m.Functions[i] = new(*f)
		m.Functions[i].Opsets = maps.Clone(f.Opsets)
		o.functions[f.ID()] = true
	}
	o.separateScopes()
	o.index()
	if err := o.channelsLast(options.Model.ChannelsLast); err != nil {
		return nil, err
	}
	if options.Opset != 0 {
		if err := o.infer(); err != nil {
			return nil, err
		}
		err = o.raiseOpset(options.Opset)
	}
	return o, err
}

// index finds the constants and the pinned values.
func (o *optimizer) index() {
	for _, g := range editableGraphs(o.model.Graph) {
		for _, init := range g.Initializers {
			o.constants[init.Name] = init.Tensor
		}
		for _, n := range g.Nodes {
			if isControlFlow(n) {
				continue
			}
			for _, sub := range n.Subgraphs() {
				for _, name := range sub.Captures() {
					o.pinned[name] = true
				}
			}
		}
	}
}

func (o *optimizer) infer() (err error) {
	o.facts = nil // it holds on to replaced weights
	o.facts, err = frontend.Infer(o.model)
	return err
}

// run applies a pass to every graph, and clears away what it left unused.
func (o *optimizer) run(p pass) (rewrites int) {
	for _, g := range editableGraphs(o.model.Graph) {
		rewrites += p.run(o, g)
	}
	if rewrites > 0 {
		for _, g := range editableGraphs(o.model.Graph) {
			o.removeDead(g)
		}
	}
	return rewrites
}

func countNodes(g *onnx.Graph) (count int) {
	for sub := range g.Graphs() {
		count += len(sub.Nodes)
	}
	return count
}

// rejection returns why inference rejected a node, or nil.
func (o *optimizer) rejection(n *onnx.Node) error {
	for _, name := range n.Outputs {
		if err := o.facts.Rejected[name]; err != nil {
			return err
		}
	}
	return nil
}

// contradiction returns the error of g's first node that no input could run, or nil. Subgraphs
// do not count, since a branch may be invalid for inputs that never take it.
func (o *optimizer) contradiction(g *onnx.Graph) error {
	for _, n := range g.Nodes {
		if err, ok := errors.AsType[*ir.TypeError](o.rejection(n)); ok && err.Unmet {
			return err
		}
	}
	return nil
}

func (o *optimizer) notes() []string {
	notes := o.remarks
	unknown := map[string]bool{}
	for n := range o.model.Graph.AllNodes() {
		if !frontend.Supports(n) && !o.functions[n.Callee()] {
			unknown[fmt.Sprintf("%q", frontend.OperatorName(n))] = true
		}
	}
	if len(unknown) > 0 {
		notes = append(notes, "operators that onnxc does not know were left as they are: "+strings.Join(slices.Sorted(maps.Keys(unknown)), ", "))
	}
	for _, n := range o.model.Graph.Nodes {
		if err := o.rejection(n); err != nil {
			notes = append(notes, fmt.Sprintf("left as it is, and perhaps invalid: %v", err))
		}
	}
	for _, out := range o.model.Graph.Outputs {
		if out.Type == nil || out.Type.Kind == onnx.KindTensor && !out.Type.HasShape {
			notes = append(notes, fmt.Sprintf("the rank of output %q is unknown, and some tools require one", out.Name))
		}
	}
	if o.model.HasTraining {
		notes = append(notes, "the model's training graphs were left out")
	}
	return notes
}
