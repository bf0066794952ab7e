// Package topk generates the kernel that finds the few greatest or least elements of many short rows.
// Each row has a lane, and keeps its best so far in order in registers, so nothing branches on the data.
package topk

import (
	"fmt"
	"math"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Op is the plain Go kernel TopK on a float32 matrix whose rows, and results, have constant sizes.
type Op struct{ Largest bool }

// Name implements ir.Op.
func (*Op) Name() string { return "topk" }

// Expand implements ir.Composite.
func (op *Op) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	return b.CallN(library.TopK, []ir.Type{n.Outputs[0].Type, n.Outputs[1].Type}, inputs, ir.BoolParam(op.Largest))
}

// The places of the operands in the launch.
const (
	input = iota
	values
	positions
)

// Launches implements kernel.Generator.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	const shareRows = target.MaxLanes
	operands := []kernel.Operand{inputs[0], outputs[0], outputs[1]}
	rows, size, k := inputs[0].Shape[0], inputs[0].Shape[1].Nominal(), outputs[0].Shape[1].Nominal()
	var strides [positions + 1][2]dim.Dim // in bytes
	for i, o := range operands {
		strides[i] = [2]dim.Dim{o.Strides[0].Times(o.Elem.Size()), o.Strides[1].Times(o.Elem.Size())}
	}
	return []*kernel.Launch{{
		Name: "topK", Doc: fmt.Sprintf("finds the best %d in each row of %d.", k, size),
		Operands: operands, Shares: rows.CeilDiv(dim.Of(shareRows)), ShareCycles: dim.Of(4*size*(k+1) + 2*shareRows*k),
		Body: func(b *vec.Builder, args kernel.Args) {
			at := func(operand int, row, column vec.Int) vec.Ptr {
				return args.Operand(operand).Add(row.Mul(args.Dim(strides[operand][0]))).Add(column.Mul(args.Dim(strides[operand][1])))
			}
			first, end := args.Shares()
			last, vectorSize := end.Times(shareRows).Min(args.Dim(rows)), 4*b.Lanes
			found := b.Local(k * vectorSize)
			b.Over("groups").For(first.Times(shareRows), last, b.Lanes, func(top vec.Int) {
				count := last.Sub(top).Min(b.All())
				best := op.rank(b, size, k, func(lane int, column, width vec.Int) vec.Vec {
					row := top.Add(vec.Const(lane).Min(count.Plus(-1)))
					return b.LoadStrided(vec.F32, at(input, row, column), args.Dim(strides[input][1]), width)
				})
				for i, places := range best {
					b.Store(found.At(i*vectorSize), places)
				}
				b.Over("rows").For(vec.Const(0), count, 1, func(lane vec.Int) {
					for i := range k {
						row, place := top.Add(lane), b.LoadInt(vec.I32, found.Index(lane, 4).At(i*vectorSize))
						b.StoreInt(vec.I64, at(positions, row, vec.Const(i)), place)
						b.StoreInt(vec.I32, at(values, row, vec.Const(i)), b.LoadInt(vec.I32, at(input, row, place)))
					}
				})
			})
		},
	}}
}

// key returns an int32 that is greater for a better element, and above the least int32. A NaN is the
// greatest number, and the two zeros are equal.
func (op *Op) key(b *vec.Builder, x vec.Vec) vec.Vec {
	const aboveInfinity = 0x7f800001
	size := b.MinI32(b.Abs(x), b.SplatI32(aboveInfinity))
	isNegative, negated := b.Less(x, b.Zero()), b.SubI32(b.Zero(), size)
	if op.Largest {
		return b.Select(isNegative, negated, size)
	}
	return b.Select(isNegative, size, negated)
}

// rank returns the positions of the k best elements of each lane's row, the best first. Of equal
// ones the earlier is better. load reads part of one lane's row.
func (op *Op) rank(b *vec.Builder, size, k int, load func(lane int, column, width vec.Int) vec.Vec) []vec.Vec {
	keys, places := make([]vec.Vec, k), make([]vec.Vec, k)
	for i := range k {
		keys[i], places[i] = b.Var(b.SplatI32(math.MinInt32)), b.Var(b.Zero())
	}
	vectorSize, place := 4*b.Lanes, b.Var(b.Zero())
	columns := b.Local(b.Lanes * vectorSize)
	b.Over("squares").ForLanes(vec.Const(size), func(column, width vec.Int) {
		square := make([]vec.Vec, b.Lanes)
		for lane := range square {
			square[lane] = load(lane, column, width)
		}
		for i, x := range b.Transpose(square) {
			b.Store(columns.At(i*vectorSize), x)
		}
		b.Over("elements").For(vec.Const(0), width, 1, func(j vec.Int) {
			key := op.key(b, b.Load(columns.Index(j, vectorSize)))
			// From the worst up, each entry that is beaten takes the one above it, or else the new element.
			beaten := b.GreaterI32(key, keys[k-1])
			for i := k - 1; i > 0; i-- {
				above := b.GreaterI32(key, keys[i-1])
				b.Set(places[i], b.Select(beaten, b.Select(above, places[i-1], place), places[i]))
				b.Set(keys[i], b.MaxI32(keys[i], b.MinI32(key, keys[i-1])))
				beaten = above
			}
			b.Set(places[0], b.Select(beaten, place, places[0]))
			b.Set(keys[0], b.MaxI32(keys[0], key))
			b.Set(place, b.AddI32(place, b.SplatI32(1)))
		})
	})
	return places
}
