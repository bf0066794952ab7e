package ops_test

import (
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

func TestWindowsThatOverhangMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1, 2, 3, 4}}
	for _, x := range []string{"opset 19; input x float32[1, 2, n, 5]; ", "opset 19; input x float32[1, 2, 1, 1]; "} {
		for _, window := range []string{
			"kernel_shape=[2, 2] strides=[2, 2]", "kernel_shape=[3, 2] strides=[3, 2]", "kernel_shape=[4, 3] strides=[3, 2] pads=[1, 0, 0, 1]",
			`kernel_shape=[2, 2] strides=[2, 2] auto_pad="VALID"`, "kernel_shape=[2, 2] strides=[3, 2] dilations=[2, 1]", "kernel_shape=[3, 2] strides=[3, 2] ceil_mode=1",
		} {
			for _, pool := range []string{"y = MaxPool(x)", "y, i = MaxPool(x)", "y = AveragePool(x)", "y = AveragePool(x) count_include_pad=1", "y = LpPool(x)"} {
				l.add("%s%s %s", x, pool, window)
			}
		}
	}
	reference.Compare(t, l.cases)
}

func TestWholeOutputSizesMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{5, 7, 10}}
	const x = "opset 19; input x float32[1, 2, n, 9]; "
	for _, scales := range []string{"1.5 2.3", "0.7 0.6"} {
		for _, mode := range []string{"nearest", "linear", "cubic"} {
			l.add(x+`const s float32[4] 1 1 %s; y = Resize(x, _, s) mode=%q coordinate_transformation_mode="align_corners"`, scales, mode)
		}
		l.add(x+"const s float32[4] 1 1 %s; const roi float32[8] 0 0 0.1 0.2 1 1 0.8 0.9; "+
			`y = Resize(x, roi, s) mode="linear" coordinate_transformation_mode="tf_crop_and_resize"`, scales)
	}
	for _, window := range []string{"kernel_shape=[2, 2] strides=[2, 2]", "kernel_shape=[3, 3] strides=[3, 3]"} {
		l.add(x+"p, i = MaxPool(x) %s; shape = Shape(x); y = MaxUnpool(p, i, shape) %[1]s", window)
	}
	reference.Compare(t, l.cases)
}

// These sizes put outputs exactly on a pixel's edge, or leave the shape as it is.
func TestResizingAtTiesMatchesONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{3, 7, 22}}
	const x = "opset 19; input x float32[1, 1, n, 3]; "
	for _, transform := range []string{"half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"} {
		for _, rounding := range []string{"round_prefer_floor", "floor", "ceil"} {
			l.add(x+"const s int64[4] 1 1 13 11; y = Resize(x, _, _, s) coordinate_transformation_mode=%q nearest_mode=%q", transform, rounding)
		}
	}
	for _, mode := range []string{`nearest_mode="floor"`, `mode="linear"`, `mode="cubic"`} {
		l.add(x+`const s float32[4] 1 1 1.125 1.3; y = Resize(x, _, s) coordinate_transformation_mode="asymmetric" %s`, mode)
	}
	reference.Compare(t, l.cases)
}

func TestWithdrawnOperatorsMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1, 3}}
	for _, node := range []string{
		"y = Affine(x) alpha=1.5 beta=-0.5", "y = Scale(x) scale=3.0", "y = ScaledTanh(x) alpha=2.0 beta=0.5", "y = ParametricSoftplus(x) alpha=2.0 beta=0.5",
		"y = ImageScaler(x) scale=0.5 bias=[1.0, 2.0]", "y = Crop(x) border=[1, 2, 0, 1]", "y = Crop(x) border=[2, 1, 0, 0] scale=[2, 3]",
		"y = MeanVarianceNormalization(x) across_channels=0 normalize_variance=1", "y = MeanVarianceNormalization(x) across_channels=1 normalize_variance=1",
		"y = MeanVarianceNormalization(x) across_channels=0 normalize_variance=0",
		"const from int64[2] 1 -3; const to int64[2] 4 99; const axes int64[2] 2 3; y = DynamicSlice(x, from, to, axes)",
	} {
		l.add("opset 8; input x float32[n, 2, 5, 6]; %s", node)
	}
	reference.Compare(t, l.cases)
}

func TestHashesAndDistancesMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1, 9}}
	const ms = "opset com.microsoft 1; "
	for _, attributes := range []string{"", "positive=0 seed=-7", "seed=4000000000"} {
		for _, elem := range []string{"int32", "uint32", "int64", "uint64", "float32", "float64"} {
			l.add(ms+"input x %s[n, 2]; z = Mul(x, x); w = Sub(x, z); y = com.microsoft.MurmurHash3(w) %s", elem, attributes)
		}
		l.add(ms+"input x string[7]; y = com.microsoft.MurmurHash3(x) %s", attributes).Inputs =
			map[string]*ir.Tensor{"x": ir.VectorOf("", "a", "ab", "abc", "abcd", "abcdefghi", "größe")}
	}
	for _, elem := range []string{"float32", "float64"} {
		for _, metric := range []string{"euclidean", "sqeuclidean"} {
			l.add(ms+"input a %s[n, 11]; const b %[1]s[5, 11]; y = com.microsoft.CDist(a, b) metric=%q", elem, metric)
			l.add(ms+"input a %s[n, 11]; input b %[1]s[37, 11]; y = com.microsoft.CDist(a, b) metric=%q", elem, metric)
		}
	}
	for _, elem := range []string{"float32", "float16"} {
		l.add("opset 13; input a %s[2, 1, n, 6]; input b %[1]s[2, 19, 1, 6]; d = Sub(a, b); y = ReduceSumSquare(d) axes=[3]", elem)
	}
	reference.Compare(t, l.cases)
}

// A lowering must read every input, so each that an operator may leave unused needs a case.
func TestInputsWithoutEffectAreAccepted(t *testing.T) {
	reference.Compare(t, contribCases(`input x float32[1, 2, 32]
		const none float32[0]
		const table float32[4, 8]
		const whole float32[6] 0 0 0 1 1 1
		const twice float32[3] 1 1 2
		const sizes int64[3] 1 2 8
		const half float32[] 0.5
		const length int32[1] 1
		const total int32[] 2`,
		"y = Resize(x, whole, twice)", "y = Resize(x, none, none, sizes)", "y = Dropout(x, half)",
		"output k\noutput v\ny, k, v = ms.GroupQueryAttention(x, x, x, _, _, length, total, table, table) num_heads=2 kv_num_heads=2",
	))
}
