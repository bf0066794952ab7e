package contract

import (
	"fmt"
	"math"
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
//
// Factors of int16 give exact int32 sums. They must be small enough for WholeWinogradFits, and
// have their channels in aligned pairs.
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
	channels, word := filters.Shape[2], sumType(filters.Elem)
	late := word == ir.Int32
	if late {
		spans, channels = spans[:1], channels/2
	} else {
		_, form := narrowFloats(ir.Data[float32](filters))
		if late = form.elem != vec.F32; tapsDown == 1 || tapsAcross == 1 {
			spans = append(spans, 8) // errors multiply across axes
		}
	}
	outputs := func(span, taps int) int {
		if taps == 1 {
			return 1
		}
		return span - taps + 1
	}
	count := filters.Shape[3]
	for _, span := range spans {
		w := &Winograd{outputs(span, tapsDown), outputs(span, tapsAcross), ir.IdentityExpr(word)}
		if min(w.Down, w.Across) < 1 || w.Down*w.Across == 1 {
			continue
		}
		points := (w.Down + tapsDown - 1) * (w.Across + tapsAcross - 1)
		patches := ceilDiv(typical(shape[1]), w.Down) * ceilDiv(typical(shape[2]), w.Across)
		patches = min(patches*typical(shape[0]), 1<<30)
		x := kernel.Temp(word, dim.List(patches, 1, channels)...)
		packed := kernel.Temp(word, dim.List(1, count, channels)...)
		packed.Buffer.Kind = kernel.Constant
		perPoint := Estimate(x, packed, 1) + times(float64(patches), transformCycles(channels+count))
		if late {
			perPoint += transformCycles(channels * count)
		} else {
			perPoint += 4 * float64(channels*count) / bytesPerCycle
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
func transformCycles(channels int) float64 { return float64(channels) / 2.5 }

// WholeWinogradFits reports whether no step of a Winograd of int16 can overflow, given limits
// on the sizes of the factors and the number of products in a sum.
func WholeWinogradFits(input, filter float64, depth int) bool {
	return 4*input <= math.MaxInt16 && 9*filter <= math.MaxInt16 && 4*input*filter*float64(depth) <= math.MaxInt32
}

// Launches implements kernel.Generator. Each point of the transformed patches is one matrix
// product. Narrow layers do all three stages for a few patches at a time, in the cache.
func (w *Winograd) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	filters := inputs[1].Known()
	if filters == nil {
		ir.Failf("the filters of a Winograd convolution are not constant")
	}
	ends := slices.Concat(inputs[:1], outputs, inputs[2:])
	p := newPatching(w, filters.Shape, ends)
	count := p.count()
	patchCycles := p.points() * (p.channels*p.filterCount/(model.Lanes*fmasPerCycle) + (p.channels+p.filterCount)/2)
	if n, fixed := count.Const(); patchCycles*fusedPatches <= largeTileCycles && (!fixed || n >= 8*fusedPatches) {
		return p.fused(ends, filters, patchCycles)
	}

	data, products := p.spectra(count, p.channels), p.spectra(count, p.filterCount)
	product, operands, launches := p.pointProducts(data, filters, products)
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
		product.launch("winogradProducts", operands),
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
	o := kernel.Temp(p.word(), dim.Of(p.points()), stride)
	o.Shape, o.Strides = []dim.Dim{dim.Of(p.points()), patches, dim.Of(channels)}, []dim.Dim{stride, dim.Of(channels), dim.One}
	return o
}

// fused returns the launch that does all three stages, after any that transforms the filters.
func (p *patching) fused(ends []kernel.Operand, filters *ir.Tensor, patchCycles int) []*kernel.Launch {
	data, products := p.spectra(dim.Of(fusedPatches), p.channels), p.spectra(dim.Of(fusedPatches), p.filterCount)
	product, operands, launches := p.pointProducts(data, filters, products)
	dataPoint, productPoint := 4*int(data.Strides[0].Offset()), 4*int(products.Strides[0].Offset())
	count, own := p.count(), len(ends)
	return append(launches, &kernel.Launch{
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
	})
}
