package loops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// formula builds an expression.
type formula struct{ ir.Expr }

func (f *formula) add(t ir.Term) int {
	f.Terms = append(f.Terms, t)
	return len(f.Terms) - 1
}

func (f *formula) input(i int, elem ir.DType) int {
	return f.add(ir.Term{Kind: ir.InputTerm, Elem: elem, Input: i})
}

func (f *formula) number(x float32) int {
	return f.add(ir.Term{Kind: ir.ConstTerm, Elem: ir.Float32, Value: float64(x)})
}

func (f *formula) apply(fn ir.Fn, args ...int) int {
	return f.add(ir.Term{Kind: ir.ApplyTerm, Elem: f.Terms[args[0]].Elem, Fn: fn, Args: args})
}

func (f *formula) reduce(fn ir.Fn, arg int) int {
	return f.add(ir.Term{Kind: ir.ReduceTerm, Elem: f.Terms[arg].Elem, Fn: fn, Args: []int{arg}})
}

// recipe is an expression on inputs of one type. Its first perRow results have an element for each row.
type recipe struct {
	name           string
	elem           ir.DType
	inputs, perRow int
	reduces        bool
	results        func(f *formula, x []int) []int
}

var recipes = []recipe{
	{"copy", ir.Float32, 1, 0, false, func(_ *formula, x []int) []int { return x }},
	{"bytes", ir.Uint8, 1, 0, false, func(_ *formula, x []int) []int { return x }},
	{"fill", ir.Float32, 0, 0, false, func(f *formula, _ []int) []int { return []int{f.number(7)} }},
	{"gate", ir.Float32, 3, 0, false, func(f *formula, x []int) []int {
		sum := f.apply(ir.Add, f.apply(ir.Mul, x[0], x[1]), x[2])
		return []int{f.apply(ir.Sigmoid, sum), sum}
	}},
	{"sum", ir.Float32, 2, 1, true, func(f *formula, x []int) []int { return []int{f.reduce(ir.Add, f.apply(ir.Mul, x[0], x[1]))} }},
	{"range", ir.Float32, 1, 2, true, func(f *formula, x []int) []int { return []int{f.reduce(ir.Min, x[0]), f.reduce(ir.Max, x[0])} }},
	{"wrapping", ir.Int8, 1, 3, true, func(f *formula, x []int) []int {
		return []int{f.reduce(ir.Add, x[0]), f.reduce(ir.Mul, x[0]), f.reduce(ir.Max, x[0])}
	}},
	{"softmax", ir.Float32, 1, 0, true, func(f *formula, x []int) []int {
		e := f.apply(ir.Exp, f.apply(ir.Sub, x[0], f.reduce(ir.Max, x[0])))
		return []int{f.apply(ir.Mul, e, f.apply(ir.Div, f.number(1), f.reduce(ir.Add, e)))}
	}},
	{"longs", ir.Int64, 2, 0, false, func(f *formula, x []int) []int { return []int{f.apply(ir.Mul, x[0], x[1])} }},
	{"longRange", ir.Int64, 1, 3, true, func(f *formula, x []int) []int {
		return []int{f.reduce(ir.Add, x[0]), f.reduce(ir.Min, x[0]), f.reduce(ir.Max, x[0])}
	}},
	{"doubleSoftmax", ir.Float64, 1, 0, true, func(f *formula, x []int) []int {
		e := f.apply(ir.Exp, f.apply(ir.Sub, x[0], f.reduce(ir.Max, x[0])))
		return []int{f.apply(ir.Div, e, f.reduce(ir.Add, e))}
	}},
	{"norm", ir.Float32, 3, 1, true, func(f *formula, x []int) []int {
		mean := f.apply(ir.Div, f.reduce(ir.Add, x[0]), f.number(1000))
		centred := f.apply(ir.Sub, x[0], mean)
		root := f.apply(ir.Sqrt, f.apply(ir.Add, f.reduce(ir.Add, f.apply(ir.Pow, centred, f.number(2))), f.number(0.1)))
		return []int{mean, f.apply(ir.Add, f.apply(ir.Mul, f.apply(ir.Div, centred, root), x[1]), x[2])}
	}},
}

// newCase lays the recipe's inputs out with lay, and its outputs in order, with a gap.
func (r recipe) newCase(shape []dim.Dim, axes []int, gap int, lay func(i int) kernel.Operand) *launchtest.Case {
	var f formula
	c := &launchtest.Case{Tolerance: 2e-5}
	if r.elem == ir.Float64 {
		c.Tolerance = 1e-14
	}
	var x []int
	for i := range r.inputs {
		x, c.Inputs = append(x, f.input(i, r.elem)), append(c.Inputs, lay(i))
	}
	f.Results = r.results(&f, x)
	for i := range f.Results {
		own := slices.Clone(shape)
		for _, axis := range axes {
			if i < r.perRow {
				own[axis] = dim.One
			}
		}
		c.Outputs = append(c.Outputs, launchtest.Laid(r.elem, own, ir.Iota(len(own)), gap))
	}
	m := &ir.Map{Expr: f.Expr, Shape: shape, Axes: axes}
	c.Op, c.Launches = m, loops.Launches(m, c.Inputs, c.Outputs)
	return c
}

func (r recipe) dense(shape []dim.Dim, axes ...int) *launchtest.Case {
	return r.newCase(shape, axes, 0, func(int) kernel.Operand { return kernel.Temp(r.elem, shape...) })
}

func named(name string) recipe {
	return recipes[slices.IndexFunc(recipes, func(r recipe) bool { return r.name == name })]
}

func check(t *testing.T, c *launchtest.Case, symbols ...int) {
	t.Helper()
	if err := c.Check(symbols...); err != nil {
		m := c.Op.(*ir.Map)
		t.Errorf("shape %v, axes %v, operands %v: %v", m.Shape, m.Axes, describe(slices.Concat(c.Inputs, c.Outputs)), err)
	}
}

func describe(operands []kernel.Operand) (text string) {
	for _, o := range operands {
		text += fmt.Sprint(o.Strides)
	}
	return text
}

var boundaries = []int{1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 41}

// scrambled returns an operand that is transposed, and perhaps broadcast, reversed or stepped.
func scrambled(random *rand.Rand, elem ir.DType, shape []dim.Dim) kernel.Operand {
	order, stored := ir.Iota(len(shape)), slices.Clone(shape)
	if random.IntN(2) == 0 {
		order = random.Perm(len(shape))
	}
	view := ir.IdentityView(len(shape))
	for i, size := range shape {
		switch random.IntN(12) {
		case 0, 1:
			stored[i], view.Axes[i] = dim.One, ir.Stay
		case 2:
			view.Start[i], view.Axes[i].Step = size.Plus(-1), dim.Of(-1)
		case 3:
			stored[i], view.Axes[i].Step = size.Times(2), dim.Of(2)
		}
	}
	return launchtest.Laid(elem, stored, order, random.IntN(4)/3).View(view, shape)
}

func TestAnyLayout(t *testing.T) {
	for seed, r := range recipes {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			for range 60 {
				var shape []dim.Dim
				var axes, symbols []int
				for count, rank := 1, 1+random.IntN(4); len(shape) < rank && count < 200; {
					size := boundaries[random.IntN(len(boundaries))]
					if r.reduces && random.IntN(2) == 0 {
						axes = append(axes, len(shape))
					}
					count *= size
					if random.IntN(4) == 0 {
						shape, symbols = append(shape, dim.Size(len(symbols))), append(symbols, size)
					} else {
						shape = append(shape, dim.Of(size))
					}
				}
				c := r.newCase(shape, axes, random.IntN(4)/3, func(int) kernel.Operand { return scrambled(random, r.elem, shape) })
				check(t, c, symbols...)
				for i := range symbols {
					symbols[i] = random.IntN(3)
					check(t, c, symbols...)
				}
			}
		})
	}
}

func TestEveryLength(t *testing.T) {
	t.Parallel()
	n := dim.Size(0)
	dynamic := []*launchtest.Case{
		named("copy").dense([]dim.Dim{n}),
		named("softmax").dense([]dim.Dim{dim.Of(5), n}, 1),
		named("norm").dense([]dim.Dim{n, dim.Of(19)}, 1),
		named("sum").dense([]dim.Dim{dim.Of(11), n}, 0),
	}
	for size := range 42 {
		for _, c := range dynamic {
			check(t, c, size)
		}
		check(t, named("copy").dense(dim.List(size)))
		check(t, named("range").dense(dim.List(2, size), 1))
	}
}

func TestTransposes(t *testing.T) {
	t.Parallel()
	sizes := []int{2, 3, 4, 5, 8, 12, 17}
	for _, rows := range sizes {
		for _, columns := range sizes {
			shape := dim.List(rows, columns)
			check(t, named("copy").newCase(shape, nil, 0, func(int) kernel.Operand { return launchtest.Laid(ir.Float32, shape, []int{1, 0}, 0) }))
		}
	}
}

func TestBitsOfBytesGoInWords(t *testing.T) {
	t.Parallel()
	bits := func(f *formula, x []int) []int {
		mask := f.add(ir.Term{Kind: ir.ConstTerm, Elem: ir.Int8, Value: -92})
		both := f.apply(ir.BitwiseAnd, x[0], f.apply(ir.BitwiseNot, x[1]))
		return []int{f.apply(ir.BitwiseXor, both, mask), f.apply(ir.BitwiseOr, x[0], x[1])}
	}
	logic := func(f *formula, x []int) []int { return []int{f.apply(ir.Or, x[0], f.apply(ir.Not, x[1]))} }
	for _, r := range []recipe{{"bits", ir.Int8, 2, 0, false, bits}, {"logic", ir.Bool, 2, 0, false, logic}} {
		c := r.dense([]dim.Dim{dim.Size(0), dim.Size(1)})
		if name := c.Launches[0].Name; name != "bitwise" {
			t.Errorf("%s has the kernel %s", r.name, name)
		}
		for _, size := range []int{0, 1, 31, 32, 77, 1<<15 + 5} {
			check(t, c, 1, size)
		}
		check(t, r.dense(dim.List(1031)))
	}
}

func TestManyShares(t *testing.T) {
	t.Parallel()
	n, m := dim.Size(0), dim.Size(1)
	transposed := func(shape ...dim.Dim) *launchtest.Case {
		return named("copy").newCase(shape, nil, 0, func(int) kernel.Operand { return launchtest.Laid(ir.Float32, shape, []int{1, 0}, 0) })
	}
	for _, c := range []*launchtest.Case{
		named("copy").dense(dim.List(50_003)), named("gate").dense([]dim.Dim{n, m}),
		transposed(dim.List(259, 203)...), transposed(n, m), named("softmax").dense([]dim.Dim{n, m}, 1),
		named("norm").dense([]dim.Dim{m, n}, 0),
	} {
		c.Machines = []target.Machine{target.AVX2}
		check(t, c, 259, 67)
		if shares := c.Launches[len(c.Launches)-1].Shares.Eval(func(id int) int64 { return []int64{259, 67}[id] }); shares < 2 {
			t.Errorf("%s has %d shares", c.Launches[0].Doc, shares)
		}
	}
}

func TestLongRowsAreSplit(t *testing.T) {
	t.Parallel()
	n, m := dim.Size(0), dim.Size(1)
	for _, c := range []*launchtest.Case{
		named("softmax").dense(dim.List(90_001), 0),
		named("range").dense([]dim.Dim{n, m}, 0, 1),
		named("norm").dense([]dim.Dim{n, dim.Of(2), m}, 0, 2),
		named("range").dense(dim.List(25_001, 16), 0),
	} {
		if len(c.Launches) < 3 {
			t.Errorf("%s is not split", c.Launches[0].Doc)
		}
		c.Machines, c.Tolerance = []target.Machine{target.AVX2}, 1e-4
		check(t, c, 3, 80_000)
	}
}

func TestNaNSpreadsThroughItsRowOnly(t *testing.T) {
	for _, name := range []string{"softmax", "range"} {
		for _, shape := range [][]int{{13, 13}, {9, 3}} {
			for axis := range shape {
				c := named(name).dense(dim.List(shape...), axis)
				c.Fill = func(_ *kernel.Buffer, shape []int) *ir.Tensor {
					x := launchtest.Random(1, ir.Float32, shape...)
					x.SetFloat(0, math.NaN())
					x.SetFloat(14, math.Inf(-1))
					x.SetFloat(x.Len()-1, math.NaN())
					return x
				}
				check(t, c)
			}
		}
	}
}

func TestBroadcastDecidedAtRunTime(t *testing.T) {
	shape, own := []dim.Dim{dim.Size(0)}, dim.Size(1)
	view := ir.IdentityView(1)
	view.Axes[0].Step = dim.Not(dim.Equal(own, dim.One))
	for name, elem := range map[string]ir.DType{"copy": ir.Float32, "longs": ir.Int64} {
		c := named(name).newCase(shape, nil, 0, func(int) kernel.Operand { return kernel.Temp(elem, own).View(view, shape) })
		check(t, c, 19, 19)
		check(t, c, 19, 1)
	}
}

var edges = []float64{
	0, math.Copysign(0, -1), 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 3, 127.5, 128, -128.5, 255, 255.5, 2049, 32767, -32768, 65504, 65520,
	3e-8, 6.1e-5, 1 << 31, -1 << 31, 1e10, math.Inf(1), math.Inf(-1), math.NaN(),
	31, 63, 64, 1<<31 - 0.5, 1<<32 - 1, 1<<63 - 1024, 1<<63 + 2048, -1 << 63, 1e300,
}

// integerEdges stand for the edges that no integer has. The last two round twice on their way through a float64.
var integerEdges = []int64{math.MaxInt64, math.MinInt64, math.MinInt64 + 1, 1<<53 + 1, 0x123456789abcdef, 1<<60 + 1<<36 + 1, -1<<54 - 1<<30 - 1}

// checkOnEdges compares a formula with the evaluator on every pair of edges.
func checkOnEdges(t *testing.T, f formula, tolerance float64, inputs ...ir.DType) {
	t.Helper()
	shape := dim.List(len(edges) * len(edges))
	f.Results = []int{len(f.Terms) - 1}
	m := &ir.Map{Expr: f.Expr, Shape: shape}
	c := &launchtest.Case{Op: m, Tolerance: tolerance, Machines: []target.Machine{target.AVX2, target.Portable},
		Outputs: []kernel.Operand{kernel.Temp(f.Terms[f.Results[0]].Elem, shape...)}}
	for i, elem := range inputs {
		x := ir.NewTensor(elem, shape[0].Nominal())
		for k := range x.Len() {
			if edge := edges[[]int{k, k / len(edges), k / 3}[i]%len(edges)]; elem.IsFloat() || math.Abs(edge) < 1e11 {
				x.SetFloat(k, edge)
			} else {
				x.SetInt(k, integerEdges[(k+i*k/len(edges))%len(integerEdges)])
			}
		}
		c.Inputs = append(c.Inputs, kernel.Weights(x))
	}
	c.Launches = loops.Launches(m, c.Inputs, c.Outputs)
	if err := c.Check(); err != nil {
		t.Errorf("%+v of %v: %v", f.Terms[f.Results[0]], inputs, err)
	}
}

func TestFunctionsAgreeWithRuntime(t *testing.T) {
	t.Parallel()
	try := func(fn ir.Fn, result ir.DType, args ...ir.DType) {
		if !lanes.Computes(fn, result, args...) {
			t.Errorf("%s of %v is not supported", fn, args)
		}
		var f formula
		for i, elem := range args {
			f.input(i, elem)
		}
		f.add(ir.Term{Kind: ir.ApplyTerm, Elem: result, Fn: fn, Args: ir.Iota(len(args))})
		checkOnEdges(t, f, 0, args...)
	}
	numbers := []ir.DType{ir.Float32, ir.Int32, ir.Uint8, ir.Int8, ir.Uint16, ir.Int16, ir.Float64, ir.Int64, ir.Uint32, ir.Uint64}
	for _, elem := range numbers {
		for _, fn := range []ir.Fn{ir.Add, ir.Sub, ir.Mul, ir.Min, ir.Max} {
			try(fn, elem, elem, elem)
		}
		for _, fn := range []ir.Fn{ir.Equal, ir.Less, ir.LessEqual} {
			try(fn, ir.Bool, elem, elem)
		}
		if elem.IsInteger() {
			for _, fn := range []ir.Fn{ir.BitwiseAnd, ir.BitwiseOr, ir.BitwiseXor} {
				try(fn, elem, elem, elem)
			}
			try(ir.BitwiseNot, elem, elem)
		}
		if elem.IsUnsigned() {
			try(ir.ShiftLeft, elem, elem, elem)
			try(ir.ShiftRight, elem, elem, elem)
		}
		try(ir.Neg, elem, elem)
		try(ir.Abs, elem, elem)
		try(ir.Select, elem, ir.Bool, elem, elem)
		for _, from := range append(numbers, ir.Bool) {
			if (elem != ir.Uint64 || !from.IsFloat()) && (from != ir.Uint64 || !elem.IsFloat()) {
				try(ir.Convert, elem, from)
			}
		}
		if elem.IsInteger() && lanes.Holds(elem) {
			try(ir.Dequantize, ir.Float32, elem, ir.Float32, elem)
		}
		if elem.Size() < 4 {
			try(ir.Quantize, elem, ir.Float32, ir.Float32, elem)
		}
	}
	for _, fn := range []ir.Fn{ir.And, ir.Or, ir.Xor, ir.Equal} {
		try(fn, ir.Bool, ir.Bool, ir.Bool)
	}
	for _, fn := range []ir.Fn{ir.Floor, ir.Ceil, ir.Round, ir.Sqrt, ir.RoundHalf} {
		try(fn, ir.Float32, ir.Float32)
	}
	for _, fn := range []ir.Fn{ir.Floor, ir.Ceil, ir.Round, ir.Sqrt} {
		try(fn, ir.Float64, ir.Float64)
	}
	try(ir.Div, ir.Float64, ir.Float64, ir.Float64)
	for _, elem := range []ir.DType{ir.Float32, ir.Float64} {
		try(ir.Rem, elem, elem, elem)
		try(ir.Mod, elem, elem, elem)
	}
	try(ir.Not, ir.Bool, ir.Bool)
}

func TestIntegerDivision(t *testing.T) {
	t.Parallel()
	for _, elem := range []ir.DType{ir.Int64, ir.Int32, ir.Uint32, ir.Int8} {
		for _, fn := range []ir.Fn{ir.Div, ir.Rem, ir.Mod} {
			var f formula
			x, y := f.input(0, elem), f.input(1, elem)
			constant := func(value float64) int { return f.add(ir.Term{Kind: ir.ConstTerm, Elem: elem, Value: value}) }
			isZero := f.add(ir.Term{Kind: ir.ApplyTerm, Elem: ir.Bool, Fn: ir.Equal, Args: []int{y, constant(0)}})
			f.apply(fn, x, f.add(ir.Term{Kind: ir.ApplyTerm, Elem: elem, Fn: ir.Select, Args: []int{isZero, constant(10), y}}))
			checkOnEdges(t, f, 0, elem, elem)
		}
	}
	// Quotients of every size, half of them exact or one short of it.
	const large, count = 4096, 6144
	random, xs, ys := rand.New(rand.NewPCG(5, 6)), ir.NewTensor(ir.Int64, count), ir.NewTensor(ir.Int64, count)
	for i := range count {
		x, y := int64(random.Uint64())>>(i%7), int64(random.Uint64())>>(i%64)|1
		if i >= large { // whole vectors of numbers around 2^52, where a short way ends
			shift := 8 + (i-large)/256
			x, y = x>>shift, y>>shift|1
		}
		xs.SetInt(i, []int64{x, x, x / y * y, x/y*y - 1}[random.IntN(4)])
		ys.SetInt(i, y)
	}
	c := recipe{"divide", ir.Int64, 2, 0, false, func(f *formula, x []int) []int { return []int{f.apply(ir.Div, x...)} }}
	check(t, c.newCase(dim.List(count), nil, 0, func(i int) kernel.Operand { return kernel.Weights([]*ir.Tensor{xs, ys}[i]) }))
}

func TestDivisionByConstants(t *testing.T) {
	t.Parallel()
	for elem, divisors := range map[ir.DType][]float64{
		ir.Int64: {1, -1, 2, -8, 3, -7, 1000003, 1<<53 - 1}, ir.Int32: {-1, 7, math.MinInt32}, ir.Uint32: {3, math.MaxUint32}, ir.Int8: {-1, 5},
	} {
		for _, divisor := range divisors {
			for _, fn := range []ir.Fn{ir.Div, ir.Rem, ir.Mod} {
				var f formula
				f.apply(fn, f.input(0, elem), f.add(ir.Term{Kind: ir.ConstTerm, Elem: elem, Value: divisor}))
				checkOnEdges(t, f, 0, elem)
			}
		}
	}
}

func TestShortcutsKeepValues(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		becomes   ir.Fn
		tolerance float64
		build     func(f *formula, x int)
	}{
		{ir.Mul, 1e-6, func(f *formula, x int) { f.apply(ir.Pow, x, f.number(3)) }},
		{lanes.Root, 0, func(f *formula, x int) { f.apply(ir.Pow, x, f.number(0.5)) }},
		{ir.Max, 0, func(f *formula, x int) { f.apply(ir.Max, f.number(0), x) }},
		{ir.Div, 0, func(f *formula, x int) { f.apply(ir.Floor, f.apply(ir.Div, x, f.number(255))) }},
		{ir.Div, 0, func(f *formula, x int) { f.apply(ir.Div, x, f.number(41)) }},
		{lanes.MulAdd, 1e-6, func(f *formula, x int) { f.apply(ir.Sub, f.apply(ir.Mul, x, f.number(3)), f.number(1)) }},
		{lanes.Gelu, 1e-6, func(f *formula, x int) {
			curve := f.apply(ir.Add, f.apply(ir.Erf, f.apply(ir.Div, x, f.number(math.Sqrt2))), f.number(1))
			f.apply(ir.Mul, f.apply(ir.Mul, x, curve), f.number(0.5))
		}},
		{lanes.GeluTanh, 1e-6, func(f *formula, x int) {
			inner := f.apply(ir.Add, x, f.apply(ir.Mul, f.number(0.044715), f.apply(ir.Pow, x, f.number(3))))
			curve := f.apply(ir.Add, f.number(1), f.apply(ir.Tanh, f.apply(ir.Mul, f.number(0.7978846), inner)))
			f.apply(ir.Mul, f.apply(ir.Mul, f.number(0.5), x), curve)
		}},
	} {
		var f formula
		c.build(&f, f.input(0, ir.Float32))
		checkOnEdges(t, f, c.tolerance, ir.Float32)
		f.Results = []int{len(f.Terms) - 1}
		if simple := lanes.Simplify(f.Expr); !slices.ContainsFunc(simple.Terms, func(t ir.Term) bool { return t.Fn == c.becomes }) {
			t.Errorf("no %s in %+v", c.becomes, simple.Terms)
		}
	}
}
