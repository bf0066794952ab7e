// Package winograd generates convolutions by Winograd's algorithm: transforms of patches, around
// a matrix product for each point.
package winograd

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Op correlates [batch, height, width, channels] with constant filters, [taps down,
// taps across, channels, filters], at stride 1 and with fewer multiplications. It computes
// patches of Down by Across outputs, so the input must cover whole patches even where the
// output ends inside one. The input's channels must be contiguous.
//
// The transforms spread each input's rounding error over a whole patch, so a patch whose outputs
// are far apart in size, or not finite, is done again as plain sums.
//
// An input of uint8 and filters of int8 give exact int32 sums. They must be few enough for
// FitsInt32, and have their channels in aligned words. Machines that have dot products
// do such a convolution directly, which is faster there.
type Op struct {
	Down, Across int
	Epilogue     ir.Expr
	Rounded      bool // as in contract.Product, for the products of the points
}

// Name implements ir.Op.
func (*Op) Name() string { return "winograd" }

// FusedEpilogue implements ir.Anchor.
func (w *Op) FusedEpilogue() ir.Expr { return w.Epilogue }

// WithEpilogue implements ir.Anchor.
func (w *Op) WithEpilogue(epilogue ir.Expr) ir.Op { return &Op{w.Down, w.Across, epilogue, w.Rounded} }

// Expand implements ir.Composite.
func (w *Op) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	x, shape := inputs[0], n.Output().Shape
	for i := range 2 {
		x = b.Windows(x, 1+i, shape[1+i], dim.One, inputs[1].Shape[i], dim.One)
	}
	filters := b.Unsqueeze(b.Transpose(inputs[1], 3, 2, 0, 1), 0, 1, 2)
	return ir.ApplyEpilogue(b, w.Epilogue, contract.SumOfProducts(b, b.Unsqueeze(x, 3), filters, shape), inputs)
}

const (
	fusedPatches = 12 // in one share of the fused kernel
	// Transformed filters are several times larger: each byte costs time to fetch, and space.
	bytesPerCycle = 6
	// Products are rounded to 16 bits only in forms that magnify their error by no more than this.
	mostRoundedGain = 2
)

// Choose returns the cheapest Op for an output shape and filters, with its
// estimated cycles, or nil if there is none. It is Rounded only if that is allowed.
func Choose(shape []dim.Dim, filters *ir.Tensor, mayRound bool) (best *Op, cycles float64) {
	tapsDown, tapsAcross := filters.Shape[0], filters.Shape[1]
	spans := []int{4, 6}
	channels, word := filters.Shape[2], contract.SumType(filters.Elem)
	late := word == ir.Int32
	if late {
		spans, channels = spans[:1], channels/2
	} else {
		late = weights.ForProduct(filters).Elem != vec.F32
		if tapsDown == 1 || tapsAcross == 1 {
			spans = append(spans, 8) // errors multiply across axes
		}
	}
	outputs := func(span, taps int) int {
		if taps == 1 {
			return 1
		}
		return span - taps + 1
	}
	images, height, width := modestImages(shape)
	repeats := contract.TypicalCount(shape[:3]) / (float64(images) * float64(height) * float64(width))
	count := filters.Shape[3]
	for _, span := range spans {
		w := &Op{Down: outputs(span, tapsDown), Across: outputs(span, tapsAcross), Epilogue: ir.IdentityExpr(word)}
		if min(w.Down, w.Across) < 1 || w.Down*w.Across == 1 {
			continue
		}
		points := (w.Down + tapsDown - 1) * (w.Across + tapsAcross - 1)
		patches := kernel.CeilDiv(height, w.Down) * kernel.CeilDiv(width, w.Across)
		patches = min(patches*images, 1<<30)
		x := kernel.Temp(word, dim.List(patches, 1, channels)...)
		packed := kernel.Temp(word, dim.List(1, count, channels)...)
		packed.Buffer.Kind = kernel.Constant
		perPoint := contract.Estimate(x, packed, 1) + fetchCycles(4*channels*count)
		gain := newFiltering(w.Down, tapsDown).errorGain() * newFiltering(w.Across, tapsAcross).errorGain()
		if late {
			perPoint = contract.Estimate(x, packed, 1) + transformCycles(channels*count)
		} else if rounded := contract.EstimateRounded(x, packed, 1) + fetchCycles(2*channels*count); mayRound && gain <= mostRoundedGain && rounded < perPoint {
			w.Rounded, perPoint = true, rounded
		}
		perPoint += times(float64(patches), transformCycles(channels+count))
		if total := perPoint * float64(points); best == nil || total < cycles {
			best, cycles = w, total
		}
	}
	switch { // plain sums fetch their filters too
	case best != nil && best.Rounded:
		cycles -= fetchCycles(2 * filters.Len())
	case !late:
		cycles -= fetchCycles(4 * filters.Len())
	}
	return best, times(cycles, repeats)
}

func fetchCycles(bytes int) float64 { return float64(bytes) / bytesPerCycle }

// times is a product that no host fuses with a sum, so that results are the same everywhere.
func times(a, b float64) float64 { return float64(a * b) }

// modestImages guesses low where only a run knows the size of a result. Larger filters lose
// more on a small input than they gain on a large one, so one picture of a usual size must repay them.
func modestImages(shape []dim.Dim) (images, height, width int) {
	const pictureSide, leastSide = 256, 8
	images, height, width = shape[0].Typical(), shape[1].Typical(), shape[2].Typical()
	if !shape[0].IsConst() {
		images = 1
	}
	if !shape[1].IsConst() && !shape[2].IsConst() {
		side := func(d dim.Dim) int { return max(int(d.Eval(func(int) int64 { return pictureSide })), leastSide) }
		height, width = min(height, side(shape[1])), min(width, side(shape[2]))
	}
	return images, height, width
}

// transformCycles estimates the transform of one point for so many channels.
func transformCycles(channels int) float64 {
	const channelsPerCycle = 2.5 // with AVX2, where loads and stores set the pace
	return float64(channels) / channelsPerCycle
}

// FitsInt32 reports whether no step of a Winograd of bytes can overflow, given the
// number of products in a sum. The transforms make a sum four times too large.
func FitsInt32(depth int) bool { return depth <= math.MaxInt32/(4*math.MaxUint8*-math.MinInt8) }

// Launches implements kernel.Generator. Each point of the transformed patches is one matrix
// product. Layers of few channels do all three stages for a few patches at a time, in the cache.
func (w *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	filters := inputs[1].Known()
	if filters == nil {
		ir.Failf("the filters of a Winograd convolution are not constant")
	}
	ends := slices.Concat(inputs[:1], outputs, inputs[2:])
	if filters.Elem == ir.Int8 {
		return w.onBytes(ends, kernel.Weights(filters))
	}
	launches := newPatching(w, filters.Shape, ends).launches(ends, kernel.Weights(filters))
	// Fetching large transformed filters takes longer than the plain sums of a few pixels.
	const manyWeights, fewPixels = 1 << 19, 32
	pixels := dim.Product(outputs[0].Shape[:3]...)
	isSmall := dim.Less(pixels, dim.Of(fewPixels+1))
	if filters.Len() < manyWeights || isSmall.IsConst() {
		return launches
	}
	for _, l := range launches {
		l.OnlyIf(dim.One.Sub(isSmall))
	}
	for _, l := range w.direct(ends, kernel.Weights(filters), 1).Launches("conv") {
		l.OnlyIf(isSmall)
		launches = append(launches, l)
	}
	return launches
}

// direct returns the same convolution as plain sums, of words that have so many channels.
func (w *Op) direct(ends []kernel.Operand, filters kernel.Operand, word int) *contract.Schedule {
	// Both factors as [batch, height, width, filters, taps down, taps across, words, channels of a word].
	x := ends[0]
	depth := []dim.Dim{filters.Shape[0], filters.Shape[1], filters.Shape[2].Div(dim.Of(word)), dim.Of(word)}
	windows, weights := x, filters
	windows.Shape = slices.Concat(ends[1].Shape[:3], []dim.Dim{dim.One}, depth)
	windows.Strides = slices.Concat(x.Strides[:3], []dim.Dim{dim.Zero}, x.Strides[1:3], dim.List(word, 1))
	weights.Shape = slices.Concat(dim.List(1, 1, 1), filters.Shape[3:], depth)
	weights.Strides = slices.Concat(dim.List(0, 0, 0, 1), filters.Strides[:2], []dim.Dim{filters.Strides[2].Times(word), filters.Strides[2]})
	return (&contract.Product{Depth: len(depth), Epilogue: w.Epilogue}).Schedule(slices.Concat([]kernel.Operand{windows, weights}, ends[1:])...)
}

// onBytes returns a direct product for the machines that have dot products and, for the others,
// a Winograd on the widened input, which transforms the same packed weights.
func (w *Op) onBytes(ends []kernel.Operand, filters kernel.Operand) []*kernel.Launch {
	x, direct := ends[0], w.direct(ends, filters, 4)
	widening, widened := contract.WidenBytes(x)
	widened.Type, widened.Strides = ir.TypeOf(ir.Int16, x.Shape...), x.Strides
	ends[0] = widened
	shape, _ := dim.Consts(filters.Shape)
	launches := newPatching(w, shape, ends).launches(ends, direct.Operands[1])
	for _, l := range launches {
		l.Without = target.Dots
	}
	return append([]*kernel.Launch{direct.LaunchWithDots("convInteger"), widening}, launches...)
}

// launches takes float32 filters as the Winograd does, and bytes as a direct product has packed them.
func (p *patching) launches(ends []kernel.Operand, filters kernel.Operand) []*kernel.Launch {
	stored := filters
	if !p.integer {
		stored = p.inPanels(filters.Buffer.Data)
	}
	count := p.count()
	patchCycles := p.points() * (p.channels*p.filterCount/(target.Lead.Lanes*target.Lead.MultipliesPerCycle) + (p.channels+p.filterCount)/2)
	if n, fixed := count.Const(); patchCycles*fusedPatches <= contract.LargeShareCycles && (!fixed || n >= 8*fusedPatches) {
		return p.fused(ends, filters, stored, patchCycles)
	}

	data, products := p.spectra(count, p.channels), p.spectra(count, p.filterCount)
	product, launches := p.pointProducts(data, filters, stored, products)
	stage := func(name, doc string, spectra kernel.Operand, own []kernel.Operand, channels int, each patchStage) *kernel.Launch {
		// The closure must not keep the operands alive.
		operands, strides := len(own), spectra.Strides
		return &kernel.Launch{
			Name: name, Doc: doc, Operands: slices.Concat(own, []kernel.Operand{spectra}),
			Shares: count, ShareCycles: dim.Of(p.points() * channels / 2), Traits: vec.Traits{PrefersAVX2: channels <= target.Lead.Lanes},
			Body: func(b *vec.Builder, args kernel.Args) {
				from, to := args.Shares()
				b.Over("patches").For(from, to, 1, func(patch vec.Int) {
					at := args.Operand(operands).Add(patch.Mul(args.Dim(strides[1].Times(4))))
					each(b, args, args.Operands(operands), patch, spectrum{at, args.Dim(strides[0].Times(4))})
				})
			},
		}
	}
	launches = append(launches, stage("winogradInput", "transforms the input of "+p.String()+".", data, ends[:1], p.channels, p.transformInput))
	return append(append(launches, product.Launches("winogradProducts")...),
		stage("winogradOutput", "transforms the output of "+p.String()+".", products, append(slices.Clip(ends), stored), p.filterCount, p.transformOutput))
}

func (p *patching) String() string {
	return fmt.Sprintf("a %dx%d convolution from %d to %d channels in %dx%d patches",
		len(p.down.filter[0]), len(p.across.filter[0]), p.channels, p.filterCount, len(p.down.back), len(p.across.back))
}

// spectra returns memory for [points, patches, channels]. The points are an odd number of
// cache lines apart, so that a transform's many streams use different sets of the cache.
func (p *patching) spectra(patches dim.Dim, channels int) kernel.Operand {
	const line = target.CacheLine / 4
	stride := patches.Times(channels).CeilDiv(dim.Of(2 * line)).Times(2 * line).Plus(line)
	o := kernel.Temp(p.word(), dim.Of(p.points()), stride)
	o.Shape, o.Strides = []dim.Dim{dim.Of(p.points()), patches, dim.Of(channels)}, []dim.Dim{stride, dim.Of(channels), dim.One}
	return o
}

// fused returns the launch that does all three stages, after any that transforms the filters.
func (p *patching) fused(ends []kernel.Operand, filters, stored kernel.Operand, patchCycles int) []*kernel.Launch {
	data, products := p.spectra(dim.Of(fusedPatches), p.channels), p.spectra(dim.Of(fusedPatches), p.filterCount)
	product, launches := p.pointProducts(data, filters, stored, products)
	dataPoint, productPoint := 4*int(data.Strides[0].Offset()), 4*int(products.Strides[0].Offset())
	ends = append(slices.Clip(ends), stored)
	// The closure must not keep the operands alive.
	count, own, nested := p.count(), len(ends), product.Nested
	constants := slices.Concat(product.Operands[1:2], product.Operands[3:])
	all := own + len(constants)
	spectraBytes := p.points() * (dataPoint + productPoint)
	return append(launches, &kernel.Launch{
		Name: "winograd", Doc: "is " + p.String() + ".",
		Operands: append(ends, constants...),
		Shares:   count.CeilDiv(dim.Of(fusedPatches)), ShareCycles: dim.Of(fusedPatches * patchCycles),
		Traits:  nested.Traits,
		Scratch: nested.ScratchBytes().Plus(spectraBytes),
		Body: func(b *vec.Builder, args kernel.Args) {
			ends, data, products := args.Operands(own), args.Scratch(), args.Scratch().At(p.points()*dataPoint)
			from, to := args.Shares()
			b.Over("shares").For(from, to, 1, func(share vec.Int) {
				start := share.Times(fusedPatches)
				left := args.Dim(count).Sub(start)
				// Rows past the last patch repeat it: garbage could be slow to multiply.
				b.Over("patchesIn").For(vec.Const(0), vec.Const(fusedPatches), 1, func(i vec.Int) {
					into := spectrum{data.Add(i.Times(4 * p.channels)), vec.Const(dataPoint)}
					p.transformInput(b, args, ends[:1], start.Add(i.Min(left.Plus(-1))), into)
				})
				nested.Write(b, args, append([]vec.Ptr{data, args.Operand(own), products}, args.Operands(all)[own+1:]...), args.Scratch().At(spectraBytes))
				b.Over("patchesOut").For(vec.Const(0), left.Min(vec.Const(fusedPatches)), 1, func(i vec.Int) {
					p.transformOutput(b, args, ends, start.Add(i), spectrum{products.Add(i.Times(4 * p.filterCount)), vec.Const(productPoint)})
				})
			})
		},
	})
}
