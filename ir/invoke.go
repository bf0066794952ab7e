package ir

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/ir/internal/instances"
	"github.com/onnxc/onnxc/ir/library"
	"github.com/onnxc/onnxc/rt/kernels"
)

// findKernel returns the instance of an rt function whose leading arguments hold these types.
func findKernel(name library.Func, elems []DType, params int) (reflect.Value, bool) {
	for _, instance := range instances.ByName[string(name)] {
		f := reflect.ValueOf(instance)
		if f.Type().NumIn()-len(scheduleFor(f)) == len(elems)+params && takesTensors(f.Type(), elems) {
			return f, true
		}
	}
	return reflect.Value{}, false
}

func takesTensors(kernel reflect.Type, elems []DType) bool {
	for i, elem := range elems {
		arg := kernel.In(i)
		if arg.Kind() != reflect.Struct {
			return false
		}
		if data, _ := arg.FieldByName("Data"); data.Type.Elem() != goTypes[elem.Storage()] {
			return false
		}
	}
	return true
}

// scheduleFor returns the last argument of a kernel that takes a Schedule, and otherwise nothing.
func scheduleFor(kernel reflect.Value) []reflect.Value {
	if t := kernel.Type(); t.In(t.NumIn()-1) != reflect.TypeFor[*kernels.Schedule]() {
		return nil
	}
	return []reflect.Value{reflect.ValueOf(&kernels.Schedule{})}
}

// checkKernel fails unless rt has a kernel for the node's element types.
func checkKernel(n *Node, call *Call) {
	if instances.ByName[string(call.Func)] == nil {
		Failf("there is no kernel named %q", call.Func)
	}
	var elems []DType
	var names []string
	for _, v := range slices.Concat(n.Outputs, n.Inputs) {
		elems, names = append(elems, v.Elem), append(names, v.Elem.String())
	}
	if _, ok := findKernel(call.Func, elems, len(call.Params)); !ok {
		Failf("%s does not apply to (%s) giving (%s)", call.Func,
			strings.Join(names[len(n.Outputs):], ", "), strings.Join(names[:len(n.Outputs)], ", "))
	}
}

// Invoke runs the kernel on its outputs and inputs, with these values of the symbols, by ID.
func (c *Call) Invoke(tensors []*Tensor, symbols map[int]int64) error {
	return (&evaluator{symbols: symbols}).call(c, tensors)
}

func (e *evaluator) call(call *Call, tensors []*Tensor) error {
	elems := make([]DType, len(tensors))
	for i, t := range tensors {
		elems[i] = t.Elem
	}
	f, ok := findKernel(call.Func, elems, len(call.Params))
	if !ok {
		return fmt.Errorf("no kernel %s for %v", call.Func, elems)
	}
	args := make([]reflect.Value, len(tensors)+len(call.Params))
	for i, t := range tensors {
		args[i] = reflect.New(f.Type().In(i)).Elem()
		args[i].FieldByName("Shape").Set(reflect.ValueOf(t.Shape))
		args[i].FieldByName("Data").Set(t.elements())
	}
	for i, p := range call.Params {
		args[len(tensors)+i] = e.param(p).Convert(f.Type().In(len(tensors) + i))
	}
	if results := f.Call(append(args, scheduleFor(f)...)); len(results) > 0 && !results[0].IsNil() {
		return results[0].Interface().(error)
	}
	return nil
}

func (e *evaluator) param(p Param) reflect.Value {
	switch p.Kind {
	case KindInt:
		return reflect.ValueOf(e.int(p.Ints[0]))
	case KindInts:
		return reflect.ValueOf(e.ints(p.Ints))
	case KindBool:
		return reflect.ValueOf(e.int(p.Ints[0]) != 0)
	case KindFloat:
		return reflect.ValueOf(p.Float)
	default:
		return reflect.ValueOf(p.Text)
	}
}

// window is a strided part of a tensor.
type window struct {
	tensor  *Tensor
	offset  int
	strides []int
}

func whole(t *Tensor) window {
	strides := make([]int, len(t.Shape))
	for axis := range strides {
		strides[axis] = product(t.Shape[axis+1:])
	}
	return window{t, 0, strides}
}

func copyStrided(dst, src window, shape []int) {
	f, _ := findKernel(library.CopyStrided, []DType{dst.tensor.Elem, src.tensor.Elem}, 1)
	args := []reflect.Value{{}, {}, reflect.ValueOf(shape)}
	for i, w := range []window{dst, src} {
		args[i] = reflect.New(f.Type().In(i)).Elem()
		args[i].FieldByName("Data").Set(w.tensor.elements())
		args[i].FieldByName("Offset").SetInt(int64(w.offset))
		args[i].FieldByName("Strides").Set(reflect.ValueOf(w.strides))
	}
	f.Call(append(args, scheduleFor(f)...))
}
