package attention

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

// Keys and values may be packed, as engine.PackRows describes. Such an operand is of int16, and has
// the shape of the floats that it stands for; its strides leave room for the scales. A few queries
// read it as it is. For more, it is widened first.

// packedHeadroom divides the queries, so that no sum of their products with int16 overflows.
const packedHeadroom = 1 << 28

func isPacked(o kernel.Operand) bool { return o.Elem == ir.Int16 }

func (m matrix) isPacked() bool { return m.elem == ir.Int16 }

// asFloats converts loaded features, but does not scale them.
func (m matrix) asFloats(b *vec.Builder, x vec.Vec) vec.Vec {
	if m.isPacked() {
		return b.ToFloat(x)
	}
	return x
}

// scaleOf points to the scale of the first packed row of some size.
func (m matrix) scaleOf(size int) vec.Ptr { return m.first.At(size * m.elem.Size()) }

// scales loads those of the first count rows.
func (m matrix) scales(b *vec.Builder, size int, count vec.Int) vec.Vec {
	return b.LoadStrided(vec.F32, m.scaleOf(size), m.row.Times(m.elem.Size()), count)
}

// Convert copies float32 to a packed operand, or a packed operand to float32. Rows run along the last axis.
type Convert struct{}

// Name implements ir.Op.
func (*Convert) Name() string { return "convertCache" }

// Launches implements kernel.Generator.
func (*Convert) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	return []*kernel.Launch{convert(outputs[0], inputs[0])}
}

func convert(dst, src kernel.Operand) *kernel.Launch {
	const rowsInShare = 32
	operands, lead := []kernel.Operand{dst, src}, dst.Shape[:dst.Rank()-1]
	size, _ := dst.Dim(-1).Const()
	// Rows run along the innermost axis that may be long.
	axis := len(lead) - 1
	for i, extent := range lead {
		if !extent.IsConst() {
			axis = i
		}
	}
	p, layouts, rowShares := &problem{Op: &Op{RowAxis: axis}}, withoutBuffers(operands), lead[axis].CeilDiv(dim.Of(rowsInShare))
	name, doc, convertRow := "widenCache", "makes floats of packed keys or values.", widenRow
	if isPacked(dst) {
		name, doc, convertRow = "packCache", "rounds keys or values to int16, with a scale for each.", packRow
	} else if !isPacked(src) {
		name, doc, convertRow = "gatherHeads", "puts each head's keys or values together.", copyRow
	}
	return &kernel.Launch{
		Name:        name,
		Doc:         doc,
		Operands:    operands,
		Shares:      dim.Product(ir.WithDim(lead, axis, rowShares)...),
		ShareCycles: dim.Min(lead[axis], dim.Of(rowsInShare)).Times(3*size/target.AVX2.Lanes + 10),
		Traits:      vec.Traits{PrefersAVX2: true}, // it waits for memory
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			b.Over("shares").For(first, end, 1, func(index vec.Int) {
				matrices, start := p.matricesAt(args, layouts, index.Div(args.Dim(rowShares))), index.Mod(args.Dim(rowShares)).Times(rowsInShare)
				b.Over("rows").For(start, start.Plus(rowsInShare).Min(args.Dim(lead[axis])), 1, func(row vec.Int) {
					convertRow(b, matrices[0].from(row), matrices[1].from(row), size)
				})
			})
		},
	}
}

func widenRow(b *vec.Builder, dst, src matrix, size int) {
	zero, scale := vec.Const(0), b.Broadcast(src.scaleOf(size))
	b.Over("features").ForLanes(vec.Const(size), func(column, count vec.Int) {
		lanes.StoreStrided(b, dst.elem, dst.at(zero, column), dst.column, b.Mul(src.loadFeatures(b, zero, column, count), scale), count)
	})
}

func packRow(b *vec.Builder, dst, src matrix, size int) {
	zero, greatest := vec.Const(0), b.Var(b.SplatBits(engine.LeastPackedBits))
	b.Over("features").ForLanes(vec.Const(size), func(column, count vec.Int) {
		b.Set(greatest, b.MaxI32(greatest, b.Abs(src.load(b, zero, column, count))))
	})
	power := b.And(b.Reduce(greatest, b.MaxI32), b.SplatBits(engine.ExponentBits))
	scale := b.Add(b.Mul(power, b.Splat(1.0/engine.PackedUnit)), b.Sub(power, power))
	b.StoreLane(vec.F32, dst.scaleOf(size), scale, 0)
	inverse := b.Div(b.Splat(1), scale)
	b.Over("features").ForLanes(vec.Const(size), func(column, count vec.Int) {
		steps := b.Clamp(b.Mul(src.load(b, zero, column, count), inverse), b.Splat(-engine.MostPacked), b.Splat(engine.MostPacked))
		lanes.Store(b, dst.elem, dst.at(zero, column), b.RoundToInt(steps), count)
	})
}
