package ir

import (
	"reflect"

	"github.com/onnxc/onnxc/ir/dim"
)

// DimsOf returns the dims among an operation's attributes.
func DimsOf(op Op) []dim.Dim {
	var dims []dim.Dim
	var collect func(v reflect.Value)
	collect = func(v reflect.Value) {
		switch {
		case v.Type() == reflect.TypeFor[dim.Dim]():
			dims = append(dims, v.Interface().(dim.Dim))
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				collect(v.Field(i))
			}
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				collect(v.Index(i))
			}
		}
	}
	collect(reflect.ValueOf(op).Elem())
	return dims
}

// ReplaceDims returns a copy of an operation with other dims in place of those that DimsOf lists.
func ReplaceDims[O Op](op O, replace func(dim.Dim) dim.Dim) O {
	var rewrite func(v reflect.Value)
	rewrite = func(v reflect.Value) {
		switch {
		case !v.CanSet():
		case v.Type() == reflect.TypeFor[dim.Dim]():
			v.Set(reflect.ValueOf(replace(v.Interface().(dim.Dim))))
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				rewrite(v.Field(i))
			}
		case v.Kind() == reflect.Slice && v.Len() > 0:
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
			for i := range v.Len() {
				rewrite(v.Index(i))
			}
		}
	}
	copied := reflect.New(reflect.TypeOf(op).Elem())
	copied.Elem().Set(reflect.ValueOf(op).Elem())
	rewrite(copied.Elem())
	return copied.Interface().(O)
}
