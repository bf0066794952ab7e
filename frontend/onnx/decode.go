package onnx

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
	"github.com/onnxc/onnxc/ir"
)

// The attribute kinds that Load makes dense.
const (
	attrSparseTensor  AttrKind = 11
	attrSparseTensors AttrKind = 12
)

// decoder turns the wire form into a Model.
type decoder struct {
	file     *io.SectionReader
	external *externalData // nil for a model in memory
	hash     io.Writer     // receives external data

	opsets                   map[string]int // of the model or function being read
	nodes, depth             int
	weightBytes, sparseBytes int64
}

func (d *decoder) model(wire *pb.Model) (*Model, error) {
	m := &Model{
		IRVersion: wire.GetIrVersion(), Opsets: decodeOpsets(wire.Opsets),
		Producer: wire.GetProducer(), ProducerVersion: wire.GetProducerVersion(), Doc: wire.GetDoc(),
		Domain: wire.GetDomain(), Version: wire.GetVersion(), Metadata: decodeProperties(wire.Metadata),
		HasTraining: len(wire.Training) > 0, unknown: wire.ProtoReflect().GetUnknown(),
	}
	if len(m.Opsets) == 0 {
		// Imports came with IR version 3, and are stored after the graph.
		if m.IRVersion != 1 && m.IRVersion != 2 {
			return nil, errors.New("the model imports no opset, so the file is truncated or was not saved whole; download or export it again")
		}
		m.Opsets[""] = 1
	}
	d.opsets = m.Opsets
	var err error
	m.Graph, err = d.graph(wire.Graph)
	if err != nil {
		return nil, err
	}
	for _, wire := range wire.Functions {
		f, err := d.function(wire, m.Opsets)
		if err != nil {
			return nil, fmt.Errorf("function %q: %w", wire.GetName(), err)
		}
		m.Functions = append(m.Functions, f)
	}
	return m, nil
}

func decodeDomain(domain string) string {
	if domain == "ai.onnx" {
		return ""
	}
	return domain
}

func decodeOpsets(imports []*pb.Opset) map[string]int {
	opsets := map[string]int{}
	for _, opset := range imports {
		domain := decodeDomain(opset.GetDomain())
		opsets[domain] = max(opsets[domain], int(min(opset.GetVersion(), math.MaxInt32)))
	}
	return opsets
}

func decodeProperties(wire []*pb.Property) []Property {
	var properties []Property
	for _, p := range wire {
		properties = append(properties, Property{p.GetKey(), p.GetValue()})
	}
	return properties
}

func (d *decoder) function(wire *pb.Function, modelOpsets map[string]int) (*Function, error) {
	f := &Function{
		Name: wire.GetName(), Domain: decodeDomain(wire.GetDomain()), Overload: wire.GetOverload(),
		Inputs: wire.Inputs, Outputs: wire.Outputs, Attrs: wire.Attrs, Opsets: decodeOpsets(wire.Opsets),
		Doc: wire.GetDoc(), Metadata: decodeProperties(wire.Metadata), unknown: wire.ProtoReflect().GetUnknown(),
	}
	// Exporters leave out imports that the model already has.
	d.opsets = decodeOpsets(wire.Opsets)
	for domain, version := range modelOpsets {
		if d.opsets[domain] == 0 {
			d.opsets[domain] = version
		}
	}
	var err error
	f.Defaults, err = d.attrs(wire.Defaults)
	if err != nil {
		return nil, err
	}
	f.ValueInfo, err = decodeValueInfo(wire.ValueInfo)
	if err != nil {
		return nil, err
	}
	f.Nodes, err = d.nodeList(wire.Nodes)
	return f, err
}

func (d *decoder) graph(wire *pb.Graph) (*Graph, error) {
	if d.depth > MaxNesting {
		return nil, errNesting
	}
	d.depth++
	defer func() { d.depth-- }()
	g := &Graph{Name: wire.GetName(), Doc: wire.GetDoc(), Metadata: decodeProperties(wire.Metadata), unknown: wire.ProtoReflect().GetUnknown()}
	var err error
	g.Inputs, err = decodeValueInfo(wire.Inputs)
	if err != nil {
		return nil, err
	}
	g.Outputs, err = decodeValueInfo(wire.Outputs)
	if err != nil {
		return nil, err
	}
	g.ValueInfo, err = decodeValueInfo(wire.ValueInfo)
	if err != nil {
		return nil, err
	}
	g.Nodes, err = d.nodeList(wire.Nodes)
	if err != nil {
		return nil, err
	}
	seen := map[string]*ir.Tensor{}
	add := func(wire *pb.Tensor, t *ir.Tensor, err error) error {
		name := wire.GetName()
		switch {
		case err != nil:
			return fmt.Errorf("initializer %q: %w", name, err)
		case seen[name] == nil:
			seen[name] = t
			g.Initializers = append(g.Initializers, &Initializer{name, t, wire.GetDoc(), decodeProperties(wire.GetMetadata())})
		case !seen[name].Equal(t): // an exact repeat is harmless
			return fmt.Errorf("initializer %q is defined twice, with different values; export the model again", name)
		}
		return nil
	}
	for _, wire := range wire.Initializers {
		t, err := d.tensor(wire)
		if err := add(wire, t, err); err != nil {
			return nil, err
		}
	}
	for _, wire := range wire.SparseInitializers {
		t, err := d.sparse(wire)
		if err := add(wire.GetValues(), t, err); err != nil {
			return nil, err
		}
	}
	return g, nil
}

var errNodes = fmt.Errorf("the model has more than the limit of %d nodes", MaxNodes)

func (d *decoder) nodeList(wires []*pb.Node) ([]*Node, error) {
	d.nodes += len(wires)
	if d.nodes > MaxNodes {
		return nil, errNodes
	}
	var nodes []*Node
	for _, wire := range wires {
		n := &Node{
			Name: wire.GetName(), Domain: decodeDomain(wire.GetDomain()), OpType: wire.GetOpType(), Overload: wire.GetOverload(),
			Inputs: wire.Inputs, Outputs: wire.Outputs,
			Doc: wire.GetDoc(), Metadata: decodeProperties(wire.Metadata), unknown: wire.ProtoReflect().GetUnknown(),
		}
		n.Opset = d.opsets[n.Domain]
		var err error
		n.Attrs, err = d.attrs(wire.Attrs)
		if errors.Is(err, errNesting) {
			return nil, errNesting // without the whole way down
		}
		if err != nil {
			return nil, fmt.Errorf("%v: %w", n, err)
		}
		if a := n.Attr("sparse_value"); a != nil && n.Domain == "" && n.OpType == "Constant" {
			a.Name, a.sparse = "value", false
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (d *decoder) attrs(wires []*pb.Attr) ([]*Attr, error) {
	var attrs []*Attr
	seen := map[string]bool{}
	for _, wire := range wires {
		a, err := d.attr(wire)
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", wire.GetName(), err)
		}
		if seen[a.Name] {
			return nil, fmt.Errorf("attribute %q is given twice; export the model again", a.Name)
		}
		seen[a.Name] = true
		attrs = append(attrs, a)
	}
	return attrs, nil
}

func (d *decoder) attr(wire *pb.Attr) (*Attr, error) {
	a := &Attr{Name: wire.GetName(), Kind: attrKind(wire), Ref: wire.GetRef(), Doc: wire.GetDoc()}
	if a.Ref != "" {
		return a, nil
	}
	if a.Kind == AttrTensor && wire.Tensor == nil || a.Kind == AttrGraph && wire.Graph == nil || a.Kind == AttrType && wire.Type == nil {
		return nil, fmt.Errorf("its %v is missing; export the model again", a.Kind)
	}
	var err error
	switch a.Kind {
	case AttrFloat:
		a.Float = wire.GetFloat()
	case AttrInt:
		a.Int = wire.GetInt()
	case AttrString:
		a.String = wire.GetText()
	case AttrFloats:
		a.Floats = wire.Floats
	case AttrInts:
		a.Ints = wire.Ints
	case AttrStrings:
		a.Strings = wire.Texts
	case AttrTensor:
		a.Tensor, err = d.tensor(wire.Tensor)
	case AttrTensors:
		a.Tensors, err = each(wire.Tensors, d.tensor)
	case attrSparseTensor:
		a.Kind, a.sparse = AttrTensor, true
		a.Tensor, err = d.sparse(wire.SparseTensor)
	case attrSparseTensors:
		a.Kind, a.sparse = AttrTensors, true
		a.Tensors, err = each(wire.SparseTensors, d.sparse)
	case AttrGraph:
		a.Graph, err = d.graph(wire.Graph)
	case AttrGraphs:
		a.Graphs, err = each(wire.Graphs, d.graph)
	case AttrType:
		a.Type, err = decodeType(wire.Type, 0)
	case AttrTypes:
		a.Types, err = each(wire.Types, func(t *pb.Type) (*Type, error) { return decodeType(t, 0) })
	default:
		err = fmt.Errorf("it is of the unknown %v; export the model again", a.Kind)
	}
	return a, err
}

// attrKind returns the declared kind or, for the oldest files, that of the field that is set.
func attrKind(wire *pb.Attr) AttrKind {
	switch {
	case wire.GetKind() != 0:
		return AttrKind(wire.GetKind())
	case wire.Float != nil:
		return AttrFloat
	case wire.Int != nil:
		return AttrInt
	case wire.Text != nil:
		return AttrString
	case wire.Tensor != nil:
		return AttrTensor
	case wire.Graph != nil:
		return AttrGraph
	case wire.Floats != nil:
		return AttrFloats
	case wire.Texts != nil:
		return AttrStrings
	case wire.Tensors != nil:
		return AttrTensors
	case wire.Graphs != nil:
		return AttrGraphs
	}
	return AttrInts
}

// each converts a list, stopping at the first error.
func each[From, To any](list []From, convert func(From) (To, error)) ([]To, error) {
	var converted []To
	for _, from := range list {
		to, err := convert(from)
		if err != nil {
			return nil, err
		}
		converted = append(converted, to)
	}
	return converted, nil
}

func decodeValueInfo(wires []*pb.ValueInfo) ([]*ValueInfo, error) {
	return each(wires, func(wire *pb.ValueInfo) (*ValueInfo, error) {
		t, err := decodeType(wire.Type, 0)
		if err != nil {
			return nil, fmt.Errorf("value %q: %w", wire.GetName(), err)
		}
		return &ValueInfo{wire.GetName(), t, wire.GetDoc(), decodeProperties(wire.Metadata)}, nil
	})
}

// decodeType returns nil for a type that is absent or empty.
func decodeType(wire *pb.Type, depth int) (*Type, error) {
	if wire == nil {
		return nil, nil
	}
	if depth > MaxNesting {
		return nil, errNesting
	}
	t := &Type{Denotation: wire.GetDenotation(), unknown: wire.ProtoReflect().GetUnknown()}
	var inner *pb.Type
	var err error
	switch {
	case wire.Tensor != nil:
		return t, decodeTensorType(t, wire.Tensor)
	case wire.Sequence != nil:
		t.Kind, inner = KindSequence, wire.Sequence.Inner
	case wire.Optional != nil:
		t.Kind, inner = KindOptional, wire.Optional.Inner
	case wire.Map != nil:
		t.Kind, inner = KindMap, wire.Map.Inner
		t.Key, err = elementType(wire.Map.GetKey())
		if err != nil {
			return nil, err
		}
	case len(t.unknown) > 0:
		t.Kind = KindOther
	default:
		return nil, nil
	}
	t.Inner, err = decodeType(inner, depth+1)
	return t, err
}

func decodeTensorType(t *Type, wire *pb.TensorType) error {
	// A declaration may lack its element type or be complex; whoever needs the value says so.
	if code := wire.GetElem(); code < 0 || code > int32(ir.Float6E3M2) {
		_, err := elementType(code)
		return err
	}
	t.Elem, t.HasShape = ir.DType(wire.GetElem()), wire.Shape != nil
	dims := wire.Shape.GetDims()
	if len(dims) > MaxRank {
		return fmt.Errorf("it has %d axes, beyond the limit of %d on rank", len(dims), MaxRank)
	}
	for _, wire := range dims {
		dim := Dim{Size: -1, Denotation: wire.GetDenotation()}
		if name := wire.GetName(); wire.Size != nil {
			dim.Size = max(wire.GetSize(), -1)
		} else if name != "?" && name != "-1" {
			dim.Name = name
		}
		t.Shape = append(t.Shape, dim)
	}
	return nil
}
