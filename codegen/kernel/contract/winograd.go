package contract

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Winograd correlates [batch, height, width, channels] with constant filters, [taps down,
// taps across, channels, filters], at stride 1 and with fewer multiplications. It computes
// patches of Down by Across outputs, so the input must cover whole patches even where the
// output ends inside one. The input's channels must be contiguous.
type Winograd struct {
	Down, Across int
	Epilogue     ir.Expr
}

// Name implements ir.Op.
func (*Winograd) Name() string { return "winograd" }

// Tail implements ir.Headed.
func (w *Winograd) Tail() ir.Expr { return w.Epilogue }

// WithTail implements ir.Headed.
func (w *Winograd) WithTail(tail ir.Expr) ir.Op { return &Winograd{w.Down, w.Across, tail} }

// Expand implements ir.Composite.
func (w *Winograd) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	x, shape := inputs[0], n.Output().Shape
	for i := range 2 {
		x = b.Windows(x, 1+i, shape[1+i], dim.One, inputs[1].Shape[i], dim.One)
	}
	filters := b.Unsqueeze(b.Transpose(inputs[1], 3, 2, 0, 1), 0, 1, 2)
	return ir.ApplyTail(b, w.Epilogue, sumOfProducts(b, b.Unsqueeze(x, 3), filters, shape), inputs)
}

const (
	fusedPatches = 12 // in one tile of the fused kernel
	// Transformed filters are several times larger: each byte costs time to fetch, and space.
	bytesPerCycle = 6
)

// ChooseWinograd returns the cheapest Winograd for an output shape and filters, with its
// estimated cycles, or nil if there is none.
func ChooseWinograd(shape []dim.Dim, filters *ir.Tensor) (best *Winograd, cycles float64) {
	tapsDown, tapsAcross := filters.Shape[0], filters.Shape[1]
	spans := []int{4, 6}
	if tapsDown == 1 || tapsAcross == 1 {
		spans = append(spans, 8) // errors multiply across axes
	}
	outputs := func(span, taps int) int {
		if taps == 1 {
			return 1
		}
		return span - taps + 1
	}
	_, form := narrowFloats(ir.Data[float32](filters))
	late := form.elem != vec.F32
	channels, count := float64(filters.Shape[2]), float64(filters.Shape[3])
	for _, span := range spans {
		w := &Winograd{outputs(span, tapsDown), outputs(span, tapsAcross), ir.IdentityExpr(ir.Float32)}
		if min(w.Down, w.Across) < 1 || w.Down*w.Across == 1 {
			continue
		}
		points := (w.Down + tapsDown - 1) * (w.Across + tapsAcross - 1)
		patches := ceilDiv(typical(shape[1]), w.Down) * ceilDiv(typical(shape[2]), w.Across)
		patches = min(patches*typical(shape[0]), 1<<30)
		x := kernel.Temp(ir.Float32, dim.List(patches, 1, filters.Shape[2])...)
		packed := kernel.Temp(ir.Float32, dim.List(1, filters.Shape[3], filters.Shape[2])...)
		packed.Buffer.Kind = kernel.Constant
		perPoint := Estimate(x, packed, 1) + times(float64(patches), transformCycles(channels+count))
		if late {
			perPoint += transformCycles(channels * count)
		} else {
			perPoint += 4 * channels * count / bytesPerCycle
		}
		if total := perPoint * float64(points); best == nil || total < cycles {
			best, cycles = w, total
		}
	}
	if !late {
		cycles -= 4 * float64(filters.Len()) / bytesPerCycle
	}
	return best, cycles
}

// transformCycles estimates the transform of one point for so many channels.
func transformCycles(channels float64) float64 { return channels / 2 }

// Launches implements kernel.Generator. Each point of the transformed patches is one matrix
// product. Narrow layers do all three stages for a few patches at a time, in the cache.
func (w *Winograd) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	filters := inputs[1].Known()
	if filters == nil {
		ir.Failf("the filters of a Winograd convolution are not constant")
	}
	ends := slices.Concat(inputs[:1], outputs, inputs[2:])
	p := newPatching(w, filters.Shape, ends)
	weights, launches := p.filters(filters)
	count := p.count()
	patchCycles := p.points() * (p.channels*p.filterCount/(model.Lanes*fmasPerCycle) + (p.channels+p.filterCount)/2)
	if n, fixed := count.Const(); patchCycles*fusedPatches <= largeTileCycles && (!fixed || n >= 8*fusedPatches) {
		return append(launches, p.fused(ends, weights, patchCycles))
	}

	data, products := p.spectra(count, p.channels), p.spectra(count, p.filterCount)
	operands := productOperands(data, weights, products)
	stage := func(name, doc string, spectra kernel.Operand, own []kernel.Operand, channels int, each patchStage) *kernel.Launch {
		// The closure must not keep the operands alive.
		operands, strides := len(own), spectra.Strides
		return &kernel.Launch{
			Name: name, Doc: doc, Operands: slices.Concat(own, []kernel.Operand{spectra}), Dims: p.dims(),
			Tiles: count, TileCycles: dim.Of(p.points() * channels / 2),
			Body: func(b *vec.Builder, args kernel.Args) {
				from, to := args.Tiles()
				b.For(from, to, 1, func(patch vec.Int) {
					at := args.Operand(operands).Add(patch.Mul(args.Dim(strides[1].Times(4))))
					each(b, args, operandsOf(args, operands), patch, spectrum{at, args.Dim(strides[0].Times(4))})
				})
			},
		}
	}
	return append(launches,
		stage("winogradInput", "transforms the input of "+p.String()+".", data, ends[:1], p.channels, p.transformInput),
		pointProducts(operands).launch("winogradProducts", operands),
		stage("winogradOutput", "transforms the output of "+p.String()+".", products, ends[1:], p.filterCount, p.transformOutput))
}

func (p *patching) String() string {
	return fmt.Sprintf("a %dx%d convolution from %d to %d channels in %dx%d patches",
		len(p.down.filter[0]), len(p.across.filter[0]), p.channels, p.filterCount, len(p.down.back), len(p.across.back))
}

// spectra returns memory for [points, patches, channels]. The points are an odd number of
// cache lines apart, so that a transform's many streams use different sets of the cache.
func (p *patching) spectra(patches dim.Dim, channels int) kernel.Operand {
	const line = cacheLine / 4
	stride := patches.Times(channels).CeilDiv(dim.Of(2 * line)).Times(2 * line).Plus(line)
	o := kernel.Temp(ir.Float32, dim.Of(p.points()), stride)
	o.Shape, o.Strides = []dim.Dim{dim.Of(p.points()), patches, dim.Of(channels)}, []dim.Dim{stride, dim.Of(channels), dim.One}
	return o
}

// productOperands spells, for each point, [patches, channels] times [channels, filters].
func productOperands(data, weights, products kernel.Operand) []kernel.Operand {
	data.Shape, data.Strides = slices.Insert(slices.Clone(data.Shape), 2, dim.One), slices.Insert(slices.Clone(data.Strides), 2, dim.Zero)
	weights.Shape = []dim.Dim{weights.Shape[0], dim.One, weights.Shape[2], weights.Shape[1]}
	weights.Strides = []dim.Dim{weights.Strides[0], dim.Zero, weights.Strides[2], weights.Strides[1]}
	return []kernel.Operand{data, weights, products}
}

func pointProducts(operands []kernel.Operand) *problem {
	p := newProblem(operands, 1, ir.IdentityExpr(ir.Float32))
	p.chooseTile()
	return p.layOut(operands)
}

// filters returns the transformed filters, [points, channels, filters], and what computes them.
// Filters that have a narrow form are stored so, and transformed by each run.
func (p *patching) filters(filters *ir.Tensor) (kernel.Operand, []*kernel.Launch) {
	narrow, form := narrowFloats(ir.Data[float32](filters))
	if form.elem == vec.F32 {
		transformed := transformFilters(ir.Data[float32](filters), p.down.filter, p.across.filter)
		return kernel.Weights(ir.TensorOf(transformed, p.points(), p.channels, p.filterCount)), nil
	}
	// Rows that are a power of two apart would crowd a few sets of the cache.
	rowLength := p.filterCount
	if rowLength%64 == 0 {
		rowLength += cacheLine / 4
	}
	transformed := p.spectra(dim.Of(p.channels), rowLength)
	transformed.Shape[2] = dim.Of(p.filterCount)
	pointBytes := 4 * int(transformed.Strides[0].Offset())
	return transformed, []*kernel.Launch{{
		Name: "winogradFilters", Doc: "transforms the filters of " + p.String() + ".",
		Operands: []kernel.Operand{kernel.Weights(narrow), transformed},
		Tiles:    dim.Of(p.channels), TileCycles: dim.Of(p.points() * p.filterCount / 2),
		Body: func(b *vec.Builder, args kernel.Args) {
			from, to := args.Tiles()
			b.For(from, to, 1, func(channel vec.Int) {
				p.transformNarrow(b, form, args.Operand(0).Add(channel.Times(form.elem.Size()*p.filterCount)),
					spectrum{args.Operand(1).Add(channel.Times(4 * rowLength)), vec.Const(pointBytes)})
			})
		},
	}}
}

// fused returns the one launch that does all three stages.
func (p *patching) fused(ends []kernel.Operand, weights kernel.Operand, patchCycles int) *kernel.Launch {
	data, products := p.spectra(dim.Of(fusedPatches), p.channels), p.spectra(dim.Of(fusedPatches), p.filterCount)
	operands := productOperands(data, weights, products)
	product := pointProducts(operands)
	dataPoint, productPoint := 4*int(data.Strides[0].Offset()), 4*int(products.Strides[0].Offset())
	count, own := p.count(), len(ends)
	return &kernel.Launch{
		Name: "winograd", Doc: "is " + p.String() + ".",
		Operands: append(slices.Clip(ends), operands[second]), Dims: p.dims(),
		Tiles: count.CeilDiv(dim.Of(fusedPatches)), TileCycles: dim.Of(fusedPatches * patchCycles),
		Scratch: dim.Of(p.points() * (dataPoint + productPoint)),
		Body: func(b *vec.Builder, args kernel.Args) {
			ends, data, products := operandsOf(args, own), args.Scratch(), args.Scratch().At(p.points()*dataPoint)
			from, to := args.Tiles()
			b.For(from, to, 1, func(tile vec.Int) {
				start := tile.Times(fusedPatches)
				left := args.Dim(count).Sub(start)
				// Rows past the last patch repeat it: garbage could be slow to multiply.
				b.For(vec.Const(0), vec.Const(fusedPatches), 1, func(i vec.Int) {
					into := spectrum{data.Add(i.Times(4 * p.channels)), vec.Const(dataPoint)}
					p.transformInput(b, args, ends[:1], start.Add(i.Min(left.Plus(-1))), into)
				})
				product.write(b, args, cursor{data, args.Operand(own), products}, span{vec.Const(0), args.Dim(product.tiles())})
				b.For(vec.Const(0), left.Min(vec.Const(fusedPatches)), 1, func(i vec.Int) {
					p.transformOutput(b, args, ends[1:], start.Add(i), spectrum{products.Add(i.Times(4 * p.filterCount)), vec.Const(productPoint)})
				})
			})
		},
	}
}
