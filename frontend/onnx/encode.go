package onnx

import (
	"bytes"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
	"github.com/onnxc/onnxc/ir"
)

// encoder turns a Model into the wire form.
type encoder struct {
	// large are the tensors that may go to external data. Their elements are not yet filled in.
	large []largeTensor
}

type largeTensor struct {
	wire   *pb.Tensor
	tensor *ir.Tensor
}

func (t largeTensor) bytes() int64 { return packedBytes(t.tensor.Elem, int64(t.tensor.Len())) }

// optional leaves a zero value out of the file.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func mapped[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, from := range list {
		converted[i] = convert(from)
	}
	return converted
}

func withUnknown[M proto.Message](m M, unknown []byte) M {
	if len(unknown) > 0 {
		m.ProtoReflect().SetUnknown(unknown)
	}
	return m
}

func (e *encoder) model(m *Model) *pb.Model {
	return withUnknown(&pb.Model{
		IrVersion: &m.IRVersion, Opsets: encodeOpsets(m.Opsets),
		Producer: optional(m.Producer), ProducerVersion: optional(m.ProducerVersion), Doc: optional(m.Doc),
		Domain: optional(m.Domain), Version: optional(m.Version), Metadata: mapped(m.Metadata, encodeProperty),
		Graph: e.graph(m.Graph), Functions: mapped(m.Functions, e.function),
	}, m.unknown)
}

func encodeOpsets(opsets map[string]int) []*pb.Opset {
	return mapped(slices.Sorted(maps.Keys(opsets)), func(domain string) *pb.Opset {
		return &pb.Opset{Domain: &domain, Version: new(int64(opsets[domain]))}
	})
}

func encodeProperty(p Property) *pb.Property { return &pb.Property{Key: &p.Key, Value: &p.Value} }

func (e *encoder) function(f *Function) *pb.Function {
	return withUnknown(&pb.Function{
		Name: &f.Name, Domain: &f.Domain, Overload: optional(f.Overload),
		Inputs: f.Inputs, Outputs: f.Outputs, Attrs: f.Attrs, Defaults: mapped(f.Defaults, e.attr),
		Nodes: mapped(f.Nodes, e.node), Opsets: encodeOpsets(f.Opsets), ValueInfo: mapped(f.ValueInfo, encodeValueInfo),
		Doc: optional(f.Doc), Metadata: mapped(f.Metadata, encodeProperty),
	}, f.unknown)
}

func (e *encoder) graph(g *Graph) *pb.Graph {
	return withUnknown(&pb.Graph{
		Name: optional(g.Name), Nodes: mapped(g.Nodes, e.node), Initializers: mapped(g.Initializers, e.initializer),
		Inputs: mapped(g.Inputs, encodeValueInfo), Outputs: mapped(g.Outputs, encodeValueInfo),
		ValueInfo: mapped(g.ValueInfo, encodeValueInfo), Doc: optional(g.Doc), Metadata: mapped(g.Metadata, encodeProperty),
	}, g.unknown)
}

func (e *encoder) initializer(init *Initializer) *pb.Tensor {
	wire := e.tensor(init.Tensor)
	wire.Name, wire.Doc, wire.Metadata = &init.Name, optional(init.Doc), mapped(init.Metadata, encodeProperty)
	return wire
}

func (e *encoder) node(n *Node) *pb.Node {
	return withUnknown(&pb.Node{
		Name: optional(n.Name), Domain: optional(n.Domain), OpType: &n.OpType, Overload: optional(n.Overload),
		Inputs: n.Inputs, Outputs: n.Outputs, Attrs: mapped(n.Attrs, e.attr),
		Doc: optional(n.Doc), Metadata: mapped(n.Metadata, encodeProperty),
	}, n.unknown)
}

func (e *encoder) attr(a *Attr) *pb.Attr {
	kind := a.Kind
	if a.sparse {
		kind = map[AttrKind]AttrKind{AttrTensor: attrSparseTensor, AttrTensors: attrSparseTensors}[kind]
	}
	wire := &pb.Attr{Name: &a.Name, Kind: new(int32(kind)), Ref: optional(a.Ref), Doc: optional(a.Doc)}
	if a.Ref != "" {
		return wire
	}
	switch kind {
	case AttrFloat:
		wire.Float = &a.Float
	case AttrInt:
		wire.Int = &a.Int
	case AttrString:
		wire.Text = &a.String
	case AttrFloats:
		wire.Floats = a.Floats
	case AttrInts:
		wire.Ints = a.Ints
	case AttrStrings:
		wire.Texts = a.Strings
	case AttrTensor:
		wire.Tensor = e.tensor(a.Tensor)
	case AttrTensors:
		wire.Tensors = mapped(a.Tensors, e.tensor)
	case attrSparseTensor:
		wire.SparseTensor = e.sparse(a.Tensor)
	case attrSparseTensors:
		wire.SparseTensors = mapped(a.Tensors, e.sparse)
	case AttrGraph:
		wire.Graph = e.graph(a.Graph)
	case AttrGraphs:
		wire.Graphs = mapped(a.Graphs, e.graph)
	case AttrType:
		wire.Type = encodeType(a.Type)
	case AttrTypes:
		wire.Types = mapped(a.Types, encodeType)
	}
	return wire
}

func encodeDims(shape []int) []int64 {
	return mapped(shape, func(size int) int64 { return int64(size) })
}

func (e *encoder) tensor(t *ir.Tensor) *pb.Tensor {
	wire := &pb.Tensor{Elem: new(int32(t.Elem)), Dims: encodeDims(t.Shape)}
	switch large := (largeTensor{wire, t}); {
	case t.Elem == ir.String:
		wire.Texts = ir.Data[string](t)
	case large.bytes() >= InlineBytes:
		e.large = append(e.large, large)
	default:
		wire.Raw = rawData(t)
	}
	return wire
}

// inline puts the elements of the large tensors in the model itself.
func (e *encoder) inline() {
	for _, t := range e.large {
		t.wire.Raw = rawData(t.tensor)
	}
}

func rawData(t *ir.Tensor) []byte {
	switch {
	case t.Len() == 0:
		return nil
	case !t.Elem.IsNarrow():
		return t.Bytes()
	}
	return pack(t, 0, t.Len())
}

// sparse lists the elements that are not zero; of strings, all.
func (e *encoder) sparse(t *ir.Tensor) *pb.SparseTensor {
	var indices []int64
	size := t.Elem.Size()
	element := func(i int64) []byte { return t.Bytes()[int(i)*size:][:size] }
	for i := range int64(t.Len()) {
		if t.Elem == ir.String || bytes.Count(element(i), []byte{0}) < size {
			indices = append(indices, i)
		}
	}
	values := t.Reshaped(t.Len())
	if t.Elem != ir.String {
		values = ir.NewTensor(t.Elem, len(indices))
		for i, index := range indices {
			copy(values.Bytes()[i*size:], element(index))
		}
	}
	return &pb.SparseTensor{Values: e.tensor(values), Indices: e.tensor(ir.VectorOf(indices...)), Dims: encodeDims(t.Shape)}
}

func encodeValueInfo(v *ValueInfo) *pb.ValueInfo {
	return &pb.ValueInfo{Name: &v.Name, Type: encodeType(v.Type), Doc: optional(v.Doc), Metadata: mapped(v.Metadata, encodeProperty)}
}

func encodeType(t *Type) *pb.Type {
	if t == nil {
		return nil
	}
	wire := &pb.Type{Denotation: optional(t.Denotation)}
	switch t.Kind {
	case KindTensor:
		wire.Tensor = &pb.TensorType{Elem: optional(int32(t.Elem))}
		if t.HasShape {
			wire.Tensor.Shape = &pb.Shape{Dims: mapped(t.Shape, encodeDim)}
		}
	case KindSequence:
		wire.Sequence = &pb.ContainerType{Inner: encodeType(t.Inner)}
	case KindOptional:
		wire.Optional = &pb.ContainerType{Inner: encodeType(t.Inner)}
	case KindMap:
		wire.Map = &pb.MapType{Key: new(int32(t.Key)), Inner: encodeType(t.Inner)}
	}
	return withUnknown(wire, t.unknown)
}

func encodeDim(d Dim) *pb.Dim {
	if d.Size >= 0 {
		return &pb.Dim{Size: &d.Size, Denotation: optional(d.Denotation)}
	}
	return &pb.Dim{Name: optional(d.Name), Denotation: optional(d.Denotation)}
}

// MarshalTensor returns a tensor as the TensorProto that test folders hold.
func MarshalTensor(name string, t *ir.Tensor) ([]byte, error) {
	var e encoder
	wire := e.initializer(&Initializer{Name: name, Tensor: t})
	e.inline()
	return proto.Marshal(wire)
}
