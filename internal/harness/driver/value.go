package driver

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"reflect"
	"slices"
	"unsafe"
)

// Kind tells tensors from containers.
type Kind int

// The kinds of value, numbered as in package onnx.
const (
	Tensor Kind = iota
	Sequence
	Optional
	Map
)

// Value is an input or output on its way between the harness and the driver.
type Value struct {
	Kind    Kind
	Elem    string // the Go type of a tensor's elements
	Shape   []int
	Bytes   []byte
	Texts   []string
	Items   []Value  // of a sequence or an optional; for a map, a vector of keys and one of values
	Picture *Picture // if not nil, the value is a batch of Shape[0] of these
}

// heapMemory returns a block that starts on a cache line.
func heapMemory(size int) unsafe.Pointer {
	const line = 64
	start := unsafe.Pointer(&make([]byte, size+line)[0])
	return unsafe.Add(start, -uintptr(start)%line)
}

func bytesOf(slice reflect.Value) []byte {
	return unsafe.Slice((*byte)(slice.UnsafePointer()), slice.Len()*int(slice.Type().Elem().Size()))
}

// elements returns a tensor's elements as a slice of elem.
func (v Value) elements(elem reflect.Type, allocate func(int) unsafe.Pointer) (reflect.Value, error) {
	switch {
	case v.Kind != Tensor:
		return reflect.Value{}, fmt.Errorf("the value is not a tensor")
	case v.Elem != elem.Name():
		return reflect.Value{}, fmt.Errorf("the elements are %s, want %s", v.Elem, elem.Name())
	case elem.Kind() == reflect.String:
		return reflect.ValueOf(slices.Clone(v.Texts)), nil
	case len(v.Bytes) == 0:
		return reflect.Zero(reflect.SliceOf(elem)), nil
	}
	data := reflect.SliceAt(elem, allocate(len(v.Bytes)), len(v.Bytes)/int(elem.Size()))
	copy(bytesOf(data), v.Bytes)
	return data, nil
}

// store sets a field of Inputs.
func (v Value) store(field reflect.Value, allocate func(int) unsafe.Pointer) error {
	switch t := field.Type(); {
	case v.Picture != nil:
		field.Set(reflect.ValueOf(slices.Repeat([]image.Image{v.Picture.image()}, v.Shape[0])))
		return nil
	case t.Kind() == reflect.Pointer:
		if v.Kind == Optional {
			if len(v.Items) == 0 {
				return nil
			}
			v = v.Items[0]
		}
		field.Set(reflect.New(t.Elem()))
		return v.store(field.Elem(), allocate)
	case t.Kind() == reflect.Slice && v.Kind == Sequence:
		field.Set(reflect.MakeSlice(t, len(v.Items), len(v.Items)))
		for i, item := range v.Items {
			if err := item.store(field.Index(i), allocate); err != nil {
				return err
			}
		}
		return nil
	case t.Kind() == reflect.Map && v.Kind == Map:
		return v.storeMap(field)
	case t.Kind() != reflect.Struct:
		return fmt.Errorf("the value is not a %v", t)
	}
	data, err := v.elements(field.Field(1).Type().Elem(), allocate)
	if err == nil {
		field.Field(0).Set(reflect.ValueOf(append([]int{}, v.Shape...)))
		field.Field(1).Set(data)
	}
	return err
}

func (v Value) storeMap(field reflect.Value) error {
	field.Set(reflect.MakeMap(field.Type()))
	if v.Items[0].Shape[0] == 0 {
		return nil
	}
	keyType := field.Type().Key()
	if keyType.Kind() != reflect.String {
		keyType = reflect.TypeFor[int64]()
	}
	keys, err := v.Items[0].elements(keyType, heapMemory)
	if err != nil {
		return err
	}
	values, err := v.Items[1].elements(field.Type().Elem(), heapMemory)
	for i := 0; err == nil && i < keys.Len(); i++ {
		field.SetMapIndex(keys.Index(i).Convert(field.Type().Key()), values.Index(i))
	}
	return err
}

// isIn reports whether a field that is a tensor still holds v.
func (v Value) isIn(field reflect.Value) bool {
	if field.Kind() != reflect.Struct {
		return true
	}
	now := load(field)
	return slices.Equal(now.Shape, v.Shape) && bytes.Equal(now.Bytes, v.Bytes) && slices.Equal(now.Texts, v.Texts)
}

func tensorOf(data reflect.Value, shape ...int) Value {
	v := Value{Elem: data.Type().Elem().Name(), Shape: slices.Clone(shape)}
	if texts, ok := data.Interface().([]string); ok {
		v.Texts = slices.Clone(texts)
	} else {
		v.Bytes = bytes.Clone(bytesOf(data))
	}
	return v
}

// load copies a field of Outputs.
func load(field reflect.Value) Value {
	switch t := field.Type(); t.Kind() {
	case reflect.Pointer:
		if field.IsNil() {
			return Value{Kind: Optional}
		}
		return Value{Kind: Optional, Items: []Value{load(field.Elem())}}
	case reflect.Slice:
		v := Value{Kind: Sequence}
		for i := range field.Len() {
			v.Items = append(v.Items, load(field.Index(i)))
		}
		return v
	case reflect.Map:
		keys, values := reflect.Zero(reflect.SliceOf(t.Key())), reflect.Zero(reflect.SliceOf(t.Elem()))
		sorted := field.MapKeys()
		slices.SortFunc(sorted, compareKeys)
		for _, key := range sorted {
			keys, values = reflect.Append(keys, key), reflect.Append(values, field.MapIndex(key))
		}
		return Value{Kind: Map, Items: []Value{tensorOf(keys, keys.Len()), tensorOf(values, keys.Len())}}
	default:
		return tensorOf(field.Field(1), field.Field(0).Interface().([]int)...)
	}
}

func compareKeys(a, b reflect.Value) int {
	if a.CanInt() {
		return cmp.Compare(a.Int(), b.Int())
	}
	return cmp.Compare(a.String(), b.String())
}
