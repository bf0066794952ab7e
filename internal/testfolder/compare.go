package testfolder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/ir"
)

// Tolerance is how far floats may be from the expected ones. If RelativeL2 is set, each output
// must satisfy ||got-want|| <= RelativeL2*||want||; otherwise each element must satisfy
// |got-want| <= Atol + Rtol*|want|. Everything else matches exactly, and NaN equals NaN.
type Tolerance struct {
	Rtol       float64 `json:"rtol"`
	Atol       float64 `json:"atol"`
	RelativeL2 float64 `json:"relative_l2"`
}

// DefaultTolerance applies where data.json says nothing.
var DefaultTolerance = Tolerance{Rtol: 1e-3, Atol: 1e-7}

// Tolerance reads the folder's data.json.
func (f Folder) Tolerance() (Tolerance, error) {
	tolerance, path := DefaultTolerance, filepath.Join(f.Dir, "data.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return tolerance, nil
	} else if err != nil {
		return tolerance, err
	}
	if err := json.Unmarshal(data, &tolerance); err != nil {
		return tolerance, fmt.Errorf("%s: %w", path, err)
	}
	if min(tolerance.Rtol, tolerance.Atol, tolerance.RelativeL2) < 0 {
		return tolerance, fmt.Errorf("%s: a tolerance is negative", path)
	}
	return tolerance, nil
}

var kindNames = map[onnx.TypeKind]string{
	onnx.KindTensor: "a tensor", onnx.KindSequence: "a sequence", onnx.KindOptional: "an optional", onnx.KindMap: "a map",
}

// Compare returns nil if got matches want, and otherwise says where and by how much it does
// not. A narrow type matches its storage type, and the order of a map's keys does not matter.
func (tolerance Tolerance) Compare(got, want tensorfile.Value) error {
	if got.Kind != want.Kind {
		return fmt.Errorf("got %s, want %s", kindNames[got.Kind], kindNames[want.Kind])
	}
	switch want.Kind {
	case onnx.KindTensor:
		return tolerance.CompareTensors(got.Tensor, want.Tensor)
	case onnx.KindMap:
		return tolerance.compareMaps(got, want)
	}
	if len(got.Items) != len(want.Items) {
		return fmt.Errorf("got %s of %d items, want %d", kindNames[got.Kind], len(got.Items), len(want.Items))
	}
	for i := range want.Items {
		if err := tolerance.Compare(got.Items[i], want.Items[i]); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

func (tolerance Tolerance) compareMaps(got, want tensorfile.Value) error {
	if got.Keys.Len() != want.Keys.Len() {
		return fmt.Errorf("got a map of %d keys, want %d", got.Keys.Len(), want.Keys.Len())
	}
	ordered, err := inOrderOf(want.Keys, got)
	if err != nil || ordered.Len() == 0 { // an empty map's file has no element type
		return err
	}
	return tolerance.CompareTensors(ordered, want.Tensor)
}

// inOrderOf returns the values that a map has for some keys.
func inOrderOf(keys *ir.Tensor, m tensorfile.Value) (*ir.Tensor, error) {
	places := map[string]int{}
	for i := range m.Keys.Len() {
		places[tensorfile.Element(m.Keys, i)] = i
	}
	ordered, size := ir.NewTensor(m.Tensor.Elem, keys.Len()), m.Tensor.Elem.Size()
	for i := range keys.Len() {
		key := tensorfile.Element(keys, i)
		at, ok := places[key]
		switch {
		case !ok:
			return nil, fmt.Errorf("the map lacks key %s", key)
		case ordered.Elem == ir.String:
			ir.Data[string](ordered)[i] = ir.Data[string](m.Tensor)[at]
		default:
			copy(ordered.Bytes()[i*size:], m.Tensor.Bytes()[at*size:(at+1)*size])
		}
	}
	return ordered, nil
}

// CompareTensors is Compare for tensors.
func (tolerance Tolerance) CompareTensors(got, want *ir.Tensor) error {
	if got.Elem.Storage() != want.Elem.Storage() {
		return fmt.Errorf("got type %v, want %v", got.Elem, want.Elem)
	}
	if !slices.Equal(got.Shape, want.Shape) {
		return fmt.Errorf("got shape %v, want %v", got.Shape, want.Shape)
	}
	wrong, worst, worstExcess := 0, 0, 0.0
	for i := range want.Len() {
		excess := tolerance.excess(got, want, i)
		if excess > 0 {
			wrong++
		}
		if excess > worstExcess {
			worst, worstExcess = i, excess
		}
	}
	if wrong > 0 {
		bound := ""
		if want.Elem.IsFloat() && tolerance.RelativeL2 == 0 {
			bound = fmt.Sprintf(" (rtol %g, atol %g)", tolerance.Rtol, tolerance.Atol)
		}
		return fmt.Errorf("%d of %d elements differ%s; the worst is at %v: got %s, want %s",
			wrong, want.Len(), bound, coordinates(worst, want.Shape), tensorfile.Element(got, worst), tensorfile.Element(want, worst))
	}
	if want.Elem.IsFloat() && tolerance.RelativeL2 > 0 {
		return tolerance.compareNorms(got, want)
	}
	return nil
}

// excess returns how far element i is beyond what is allowed of it alone; it is positive if that is wrong.
func (tolerance Tolerance) excess(got, want *ir.Tensor, i int) float64 {
	if want.Elem == ir.String {
		if ir.Data[string](got)[i] == ir.Data[string](want)[i] {
			return 0
		}
		return 1
	}
	g, w := got.Float(i), want.Float(i)
	switch {
	case !want.Elem.IsFloat():
		if got.Int(i) == want.Int(i) {
			return 0
		}
		return max(math.Abs(g-w), 1) // large integers may be equal as floats
	case g == w || math.IsNaN(g) && math.IsNaN(w):
		return 0
	case !isFinite(g) || !isFinite(w):
		return math.Inf(1)
	case tolerance.RelativeL2 > 0:
		return 0
	}
	return math.Abs(g-w) - (tolerance.Atol + tolerance.Rtol*math.Abs(w))
}

// compareNorms holds the finite elements to RelativeL2.
func (tolerance Tolerance) compareNorms(got, want *ir.Tensor) error {
	if e := relativeError(got, want); e > tolerance.RelativeL2 {
		return fmt.Errorf("the relative L2 error is %.3g, above %g", e, tolerance.RelativeL2)
	}
	return nil
}

// relativeError leaves out the elements that should not be finite. Sums of squares would overflow or vanish for some float64s.
func relativeError(got, want *ir.Tensor) float64 {
	var errorNorm, wantNorm float64
	for i := range want.Len() {
		if w := want.Float(i); isFinite(w) {
			errorNorm = math.Hypot(errorNorm, got.Float(i)-w)
			wantNorm = math.Hypot(wantNorm, w)
		}
	}
	if errorNorm == 0 {
		return 0
	}
	return errorNorm / wantNorm
}

// RelativeError returns the greatest relative L2 error among the float tensors of two values that Compare accepts.
func RelativeError(got, want tensorfile.Value) (greatest float64) {
	switch {
	case want.Kind == onnx.KindTensor && want.Tensor.Elem.IsFloat():
		return relativeError(got.Tensor, want.Tensor)
	case want.Kind == onnx.KindMap && want.Keys.Len() > 0:
		ordered, _ := inOrderOf(want.Keys, got)
		return RelativeError(tensorfile.Value{Tensor: ordered}, tensorfile.Value{Tensor: want.Tensor})
	}
	for i := range want.Items {
		greatest = max(greatest, RelativeError(got.Items[i], want.Items[i]))
	}
	return greatest
}

func isFinite(x float64) bool { return !math.IsInf(x, 0) && !math.IsNaN(x) }

func coordinates(offset int, shape []int) []int {
	index := make([]int, len(shape))
	for axis, size := range slices.Backward(shape) {
		index[axis], offset = offset%size, offset/size
	}
	return index
}
