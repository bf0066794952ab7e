package evalcheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// Eval runs a program on a value for each input port, and returns one for each output port.
func Eval(program *ir.Program, inputs []onnx.Value) ([]onnx.Value, error) {
	return throughPorts(program, program.Eval, inputs)
}

func throughPorts(program *ir.Program, run Run, inputs []onnx.Value) ([]onnx.Value, error) {
	var params []*ir.Tensor
	for i, port := range program.Inputs {
		parts, err := spread(port, program.Body.Params[len(params):][:port.Width()], inputs[i])
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		params = append(params, parts...)
	}
	if program.Randomness != nil { // as in a Model's first run, with fixed entropy
		params = append(params, ir.VectorOf[uint64](0, 1))
	}
	results, err := run(params)
	if err != nil {
		return nil, err
	}
	var outputs []onnx.Value
	for _, port := range program.Outputs {
		outputs, results = append(outputs, collect(port, results)), results[port.Width():]
	}
	return outputs, nil
}

// spread returns the tensors that stand for v at a port.
func spread(port ir.Port, params []*ir.Value, v onnx.Value) ([]*ir.Tensor, error) {
	if port.Optional {
		port.Optional = false
		if v.Kind == onnx.KindOptional && len(v.Items) == 0 {
			return zeros(params), nil
		}
		if v.Kind == onnx.KindOptional {
			v = v.Items[0]
		}
		parts, err := spread(port, params[1:], v)
		return append([]*ir.Tensor{ir.TensorOf([]bool{true})}, parts...), err
	}
	switch {
	case port.Kind == ir.TensorPort && v.Kind == onnx.KindTensor:
		return []*ir.Tensor{v.Tensor}, nil
	case port.Kind == ir.MapPort && v.Kind == onnx.KindMap:
		order := ir.Iota(v.Keys.Len())
		slices.SortFunc(order, func(i, j int) int {
			if v.Keys.Elem == ir.String {
				return cmp.Compare(ir.Data[string](v.Keys)[i], ir.Data[string](v.Keys)[j])
			}
			return cmp.Compare(v.Keys.Int(i), v.Keys.Int(j))
		})
		var keys, values []*ir.Tensor
		for _, i := range order {
			keys, values = append(keys, v.Keys.Strided(i, nil, nil)), append(values, v.Tensor.Strided(i, nil, nil))
		}
		return []*ir.Tensor{join(v.Keys.Elem, keys), join(port.Elem, values)}, nil
	case port.Kind == ir.SequencePort && v.Kind == onnx.KindSequence:
		var items []*ir.Tensor
		var dims, ranks []int64
		for _, item := range v.Items {
			items, ranks = append(items, item.Tensor), append(ranks, int64(len(item.Tensor.Shape)))
			for _, size := range item.Tensor.Shape {
				dims = append(dims, int64(size))
			}
		}
		return []*ir.Tensor{join(port.Elem, items), ir.VectorOf(dims...), ir.VectorOf(ranks...)}, nil
	}
	return nil, fmt.Errorf("the value is of the wrong kind")
}

// zeros returns what stands for an absent optional.
func zeros(params []*ir.Value) []*ir.Tensor {
	var parts []*ir.Tensor
	for _, param := range params {
		var shape []int
		for _, d := range param.Shape {
			shape = append(shape, int(d.Offset()))
		}
		parts = append(parts, ir.NewTensor(param.Elem, shape...))
	}
	return parts
}

// join returns the elements of all items as one vector.
func join(elem ir.DType, items []*ir.Tensor) *ir.Tensor {
	var texts []string
	var bytes []byte
	for _, t := range items {
		if elem == ir.String {
			texts = append(texts, ir.Data[string](t)...)
		} else {
			bytes = append(bytes, t.Bytes()...)
		}
	}
	if elem == ir.String {
		return ir.VectorOf(texts...)
	}
	joined := ir.NewTensor(elem, len(bytes)/elem.Size())
	copy(joined.Bytes(), bytes)
	return joined
}

// collect returns the value at a port whose tensors come first in parts.
func collect(port ir.Port, parts []*ir.Tensor) onnx.Value {
	if port.Optional {
		port.Optional = false
		v := onnx.Value{Kind: onnx.KindOptional}
		if parts[0].Int(0) != 0 {
			v.Items = []onnx.Value{collect(port, parts[1:])}
		}
		return v
	}
	if port.VariesInRank {
		shape := parts[0].Shape
		return onnx.Value{Tensor: parts[0].Reshaped(shape[len(shape)-int(parts[1].Int(0)):]...)}
	}
	if port.Kind == ir.TensorPort {
		return onnx.Value{Tensor: parts[0]}
	}
	v, offset := onnx.Value{Kind: onnx.KindSequence}, 0
	take := func(shape ...int) *ir.Tensor {
		count := 1
		for _, size := range shape {
			count *= size
		}
		offset += count
		return parts[0].Strided(offset-count, []int{1}, []int{count}).Reshaped(shape...)
	}
	if port.Kind == ir.ZipMapPort {
		for range parts[0].Shape[0] {
			v.Items = append(v.Items, onnx.Value{Kind: onnx.KindMap, Keys: port.Keys, Tensor: take(port.Keys.Len())})
		}
		return v
	}
	dims := parts[1].Ints()
	for _, rank := range parts[2].Ints() {
		shape := make([]int, rank)
		for i := range shape {
			shape[i] = int(dims[i])
		}
		v.Items, dims = append(v.Items, onnx.Value{Tensor: take(shape...)}), dims[rank:]
	}
	return v
}
