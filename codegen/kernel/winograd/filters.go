package winograd

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// filterChunk is the rows of a panel that one share transforms.
const filterChunk = 16

// inPanels stores float32 filters as [panels, taps, channels, columns of a panel].
func (p *patching) inPanels(filters *ir.Tensor) kernel.Operand {
	packed := weights.Layout{Width: p.panel()}.Pack(weights.Matrices{
		From: filters, Starts: []int{0}, Columns: ir.Iota(p.filterCount), Depth: weights.Multiples(p.taps()*p.channels, p.filterCount),
	})
	p.form = packed.Form
	return kernel.Weights(packed.Data)
}

// pointProducts plans, for each point, [patches, channels] times the transformed filters.
// Filters that have a narrow form are stored so, and the launch returned transforms them.
func (p *patching) pointProducts(data, filters, stored, products kernel.Operand) (*contract.Schedule, []*kernel.Launch) {
	// Both factors as [points, patches, filters, channels].
	product := &contract.Product{Depth: 1, Epilogue: ir.IdentityExpr(p.word()), Rounded: p.rounded, Joined: p.word() == ir.Int32}
	data.Shape, data.Strides = slices.Insert(slices.Clone(data.Shape), 2, dim.One), slices.Insert(slices.Clone(data.Strides), 2, dim.Zero)
	shape := dim.List(p.points(), 1, p.filterCount, p.channels)
	if p.form.Elem != vec.F32 {
		launch := p.transformLate(stored)
		points := launch.Operands[1]
		points.Shape, points.Strides = shape, []dim.Dim{points.Strides[0], dim.Zero, dim.Of(p.channels), dim.Of(p.panel())}
		return product.ScheduleOnPanels(data, points, products), []*kernel.Launch{launch}
	}
	points := kernel.Weights(filters.Buffer.Data.Derive(fmt.Sprint("winograd", p.down.filter, p.across.filter), func(filters *ir.Tensor) *ir.Tensor {
		return ir.VectorOf(transformFilters(ir.Data[float32](filters), p.down.filter, p.across.filter)...)
	}))
	points.Shape, points.Strides = shape, dim.List(p.channels*p.filterCount, 0, 1, p.filterCount)
	return product.Schedule(data, points, products), nil
}

// transformLate returns the launch that transforms the stored filters into its second operand.
// Both lie in panels, so the transform is elementwise.
func (p *patching) transformLate(stored kernel.Operand) *kernel.Launch {
	taps, panel, form, depth, gap := p.taps(), p.panel(), p.form, p.channels, 0
	if p.integer {
		depth, gap = p.channels/2, 1 // a word of bytes makes two of pairs, and the column sums follow each panel
	}
	panels, chunks := kernel.CeilDiv(p.filterCount, panel), kernel.CeilDiv(depth, filterChunk)
	transformed := p.spectra(dim.One, panels*panel*p.channels)
	pointBytes, rowBytes, halves := 4*int(transformed.Strides[0].Offset()), panel*form.Elem.Size(), p.channels/depth
	transform := func(b *vec.Builder, from, to vec.Ptr, count vec.Int) {
		for half := range halves {
			next := stepper(from, vec.Const(depth*rowBytes))
			load := func(int, int) vec.Vec {
				if p.integer {
					return b.SignedBytes(b.LoadN(next(), count), half == 1)
				}
				return form.Load(b, next(), count)
			}
			toSpectrum(p.factors(b), p.down.filter, p.across.filter, load, spectrum{to.At(4 * half * panel), vec.Const(pointBytes)}, count)
		}
	}
	return &kernel.Launch{
		Name: "winogradFilters", Doc: "transforms the filters of " + p.String() + ".",
		Operands: []kernel.Operand{stored, transformed},
		Shares:   dim.Of(panels * chunks), ShareCycles: dim.Of(p.points() * filterChunk * halves * panel / 4),
		Traits: vec.Traits{PrefersAVX2: panel < target.AVX512.Lanes},
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			b.Over("shares").For(first, end, 1, func(share vec.Int) {
				index, start := share.Div(vec.Const(chunks)), share.Mod(vec.Const(chunks)).Times(filterChunk)
				b.Over("rows").For(start, start.Plus(filterChunk).Min(vec.Const(depth)), 1, func(row vec.Int) {
					from := args.Operand(0).Add(index.Times(taps*depth + gap).Add(row).Times(rowBytes))
					to := args.Operand(1).Add(index.Times(depth).Add(row).Times(4 * halves * panel))
					b.Over("columns").ForLanes(vec.Const(panel), func(column, count vec.Int) {
						transform(b, from.Index(column, form.Elem.Size()), to.Index(column, 4), count)
					})
				})
			})
		},
	}
}
