package engine

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"unsafe"
)

// Tolerance is how far floats may be from the expected ones. If RelativeL2 is set, each
// tensor must satisfy ||got-want|| <= RelativeL2*||want||; otherwise each element must
// satisfy |got-want| <= Atol + Rtol*|want|. NaN equals NaN.
type Tolerance struct{ Rtol, Atol, RelativeL2 float64 }

// TestElements returns a copy of count elements of a test's data.
func TestElements[T any](data string, offset, count int) []T {
	elements := make([]T, count)
	copy(Elements[byte](unsafe.Pointer(unsafe.SliceData(elements)), count*int(unsafe.Sizeof(elements[0]))), data[offset:])
	return elements
}

// Difference describes the first way in which two values of one output's type differ, or returns nil.
func (t Tolerance) Difference(got, want reflect.Value) error {
	switch got.Kind() {
	case reflect.Struct:
		if a, b := got.Field(0).Interface().([]int), want.Field(0).Interface().([]int); !slices.Equal(a, b) {
			return errors.New("shape is " + shapeText(a) + ", want " + shapeText(b))
		}
		if data := got.Field(1); t.RelativeL2 > 0 && data.Len() > 0 && data.Len() == want.Field(1).Len() && data.Index(0).CanFloat() {
			return t.distance(data, want.Field(1))
		}
		return t.Difference(got.Field(1), want.Field(1))
	case reflect.Pointer:
		if got.IsNil() != want.IsNil() {
			return errors.New("only one of got and want is present")
		}
		if got.IsNil() {
			return nil
		}
		return t.Difference(got.Elem(), want.Elem())
	case reflect.Slice, reflect.Map:
		return t.itemDifference(got, want)
	case reflect.Float32, reflect.Float64:
		a, b := got.Float(), want.Float()
		if a == b || math.IsNaN(a) && math.IsNaN(b) || !math.IsInf(b, 0) && math.Abs(a-b) <= t.Atol+max(t.Rtol, t.RelativeL2)*math.Abs(b) {
			return nil
		}
	default:
		if got.Equal(want) {
			return nil
		}
	}
	return errors.New("got " + scalarText(got) + ", want " + scalarText(want))
}

func (t Tolerance) itemDifference(got, want reflect.Value) error {
	if got.Len() != want.Len() {
		return errors.New("length is " + strconv.Itoa(got.Len()) + ", want " + strconv.Itoa(want.Len()))
	}
	if got.Kind() == reflect.Map {
		for _, key := range want.MapKeys() {
			if !got.MapIndex(key).IsValid() {
				return errors.New("key " + scalarText(key) + " is missing")
			}
			if err := t.Difference(got.MapIndex(key), want.MapIndex(key)); err != nil {
				return errors.New("key " + scalarText(key) + ": " + err.Error())
			}
		}
		return nil
	}
	for i := range got.Len() {
		if err := t.Difference(got.Index(i), want.Index(i)); err != nil {
			return errors.New("element " + strconv.Itoa(i) + ": " + err.Error())
		}
	}
	return nil
}

func (t Tolerance) distance(got, want reflect.Value) error {
	var distance, norm float64
	for i := range got.Len() {
		a, b := got.Index(i).Float(), want.Index(i).Float()
		if finite := !math.IsNaN(b) && !math.IsInf(b, 0); finite {
			distance, norm = math.Hypot(distance, a-b), math.Hypot(norm, b)
		} else if err := t.Difference(got.Index(i), want.Index(i)); err != nil {
			return errors.New("element " + strconv.Itoa(i) + ": " + err.Error())
		}
	}
	if distance <= t.RelativeL2*norm {
		return nil
	}
	return errors.New("relative L2 error is " + strconv.FormatFloat(distance/norm, 'g', 3, 64) + ", want at most " + strconv.FormatFloat(t.RelativeL2, 'g', -1, 64))
}

func scalarText(v reflect.Value) string {
	switch {
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	}
	return strconv.Quote(v.String())
}

// Zip returns the map of each key to the value at its position.
func Zip[K comparable, V any](keys []K, values []V) map[K]V {
	m := map[K]V{}
	for i, key := range keys {
		m[key] = values[i]
	}
	return m
}
