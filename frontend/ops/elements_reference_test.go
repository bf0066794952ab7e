package ops_test

import (
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
)

func TestGathersOfElementsMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{0, 4}}
	for axis := range 3 {
		l.add("input x float32[5, 6, 5]; input i int64[3, n, 4]; const two int64[] 2; j = Sub(i, two); y = GatherElements(x, j) axis=%d", axis)
	}
	l.add("input x int64[9, 5]; input i int64[n]; y = Gather(x, i) axis=1")
	l.add("input x int64[9, 5]; input i int64[n]; j = Neg(i); y = Gather(x, j) axis=1")
	l.add("input x int32[5, 1]; input i int64[n, 1]; y = GatherElements(x, i)")
	reference.Compare(t, l.cases)
}

func TestSamplesOfManyChannelsMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{2}}
	l.add("opset 20; input x float32[n, 17, 4, 5]; input g float32[n, 3, 2, 2]; y = GridSample(x, g)")
	reference.Compare(t, l.cases)
}

func TestCol2ImMatchesONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1, 3}}
	const sizes = "opset 18; const image int64[2] 5 7; const block int64[2] 2 3; "
	l.add(sizes + "input x float32[n, 12, 20]; y = Col2Im(x, image, block)")
	l.add(sizes + "input x float32[n, 12, 30]; y = Col2Im(x, image, block) pads=[1, 3, 0, 0] dilations=[1, 2]")
	l.add(sizes + "input x float32[n, 12, 6]; y = Col2Im(x, image, block) strides=[2, 2]")
	l.add(sizes + "input x float32[n, 102, 12]; y = Col2Im(x, image, block) strides=[1, 3] pads=[0, 1, 0, 2]")
	reference.Compare(t, l.cases)
}
