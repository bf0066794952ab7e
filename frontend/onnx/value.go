package onnx

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
	"github.com/onnxc/onnxc/ir"
)

// Value is an input or output of a model.
type Value struct {
	Kind   TypeKind
	Tensor *ir.Tensor // a tensor, or the values of a map
	Items  []Value    // of a sequence; an optional has none or one
	Keys   *ir.Tensor // of a map: int64 or string, one for each element of Tensor
}

// ParseValue reads a TensorProto, SequenceProto, OptionalProto or MapProto, which the bytes
// alone cannot tell apart, and returns it with the name that it carries.
func ParseValue(data []byte, kind TypeKind) (name string, v Value, err error) {
	d := decoder{hash: io.Discard}
	unmarshal := func(m proto.Message, what string) error {
		if (proto.UnmarshalOptions{RecursionLimit: 2 * MaxNesting}).Unmarshal(data, m) != nil {
			return fmt.Errorf("not an ONNX %s, or a truncated one", what)
		}
		return nil
	}
	switch kind {
	case KindTensor:
		var wire pb.Tensor
		if err := unmarshal(&wire, "TensorProto"); err != nil {
			return "", v, err
		}
		v, err = d.tensorValue(&wire)
		return wire.GetName(), v, err
	case KindSequence, KindOptional:
		var wire pb.Container
		if err := unmarshal(&wire, "SequenceProto or OptionalProto"); err != nil {
			return "", v, err
		}
		v, err = d.container(&wire, kind)
		return wire.GetName(), v, err
	case KindMap:
		var wire pb.Map
		if err := unmarshal(&wire, "MapProto"); err != nil {
			return "", v, err
		}
		v, err = d.mapValue(&wire)
		return wire.GetName(), v, err
	}
	return "", v, errors.New("sparse and opaque values are not supported")
}

func (d *decoder) tensorValue(wire *pb.Tensor) (Value, error) {
	t, err := d.tensor(wire)
	return Value{Tensor: t}, err
}

func (d *decoder) container(wire *pb.Container, kind TypeKind) (Value, error) {
	v := Value{Kind: kind}
	nested := func(kind TypeKind) func(*pb.Container) (Value, error) {
		return func(wire *pb.Container) (Value, error) { return d.container(wire, kind) }
	}
	var err error
	switch {
	case len(wire.ProtoReflect().GetUnknown()) > 0:
		err = errors.New("not an ONNX SequenceProto or OptionalProto")
	case len(wire.GetSparseTensors()) > 0:
		err = errors.New("sparse values are not supported")
	case len(wire.GetTensors()) > 0:
		v.Items, err = each(wire.Tensors, d.tensorValue)
	case len(wire.GetSequences()) > 0:
		v.Items, err = each(wire.Sequences, nested(KindSequence))
	case len(wire.GetOptionals()) > 0:
		v.Items, err = each(wire.Optionals, nested(KindOptional))
	default:
		v.Items, err = each(wire.GetMaps(), d.mapValue)
	}
	if kind == KindOptional && len(v.Items) > 1 {
		err = fmt.Errorf("an optional holds %d values", len(v.Items))
	}
	return v, err
}

func (d *decoder) mapValue(wire *pb.Map) (Value, error) {
	v := Value{Kind: KindMap, Keys: ir.VectorOf(wire.IntKeys...)}
	if wire.GetKey() == int32(ir.String) {
		v.Keys = ir.VectorOf(wire.TextKeys...)
	}
	values, err := each(wire.GetValues().GetTensors(), d.tensor)
	if err != nil {
		return v, err
	}
	if len(values) != v.Keys.Len() {
		return v, fmt.Errorf("a map has %d keys and %d tensor values", v.Keys.Len(), len(values))
	}
	elem := ir.Float32
	if len(values) > 0 {
		elem = values[0].Elem
	}
	v.Tensor = ir.NewTensor(elem, len(values))
	for i, value := range values {
		switch {
		case value.Len() != 1 || value.Elem != elem:
			return v, errors.New("a map's values must be scalars of one type")
		case elem == ir.String:
			ir.Data[string](v.Tensor)[i] = ir.Data[string](value)[0]
		default:
			copy(v.Tensor.Bytes()[i*elem.Size():], value.Bytes())
		}
	}
	return v, nil
}
