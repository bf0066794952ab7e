package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// filterChunk is the weights of each tap that one tile transforms.
const filterChunk = 256

// pointProducts plans, for each point, [patches, channels] times the transformed filters.
// Filters that have a narrow form are stored so, and the launch returned transforms them.
func (p *patching) pointProducts(data kernel.Operand, filters *ir.Tensor, products kernel.Operand) (*problem, []kernel.Operand, []*kernel.Launch) {
	late := p.whole
	if !late {
		_, form := narrowFloats(ir.Data[float32](filters))
		late = form.elem != vec.F32
	}
	weights := kernel.Temp(p.word(), dim.List(p.points(), p.channels, p.filterCount)...)
	if !late {
		transformed := transformFilters(ir.Data[float32](filters), p.down.filter, p.across.filter)
		weights = kernel.Weights(ir.TensorOf(transformed, p.points(), p.channels, p.filterCount))
	}
	data.Shape, data.Strides = slices.Insert(slices.Clone(data.Shape), 2, dim.One), slices.Insert(slices.Clone(data.Strides), 2, dim.Zero)
	weights.Shape = []dim.Dim{weights.Shape[0], dim.One, weights.Shape[2], weights.Shape[1]}
	weights.Strides = []dim.Dim{weights.Strides[0], dim.Zero, weights.Strides[2], weights.Strides[1]}
	operands := []kernel.Operand{data, weights, products}
	product := newProblem(operands, 1, ir.IdentityExpr(p.word()))
	product.staged[second] = late
	product.chooseTile()
	if !late {
		return product.layOut(operands), operands, nil
	}

	launch, pointBytes := p.transformLate(filters, product.width)
	operands[second] = launch.Operands[1]
	product.depth[0].strides[second], product.lane.strides[second] = dim.Of(4*product.width), dim.Of(4*p.channels)
	for _, a := range append([]axis{product.line, product.row}, product.outer...) {
		if a.moves(second) {
			a.strides[second] = dim.Of(pointBytes)
		}
	}
	return product.layOut(operands), operands, []*kernel.Launch{launch}
}

// transformLate stores each tap's weights in panels, so that the transform is elementwise.
// It returns the launch, whose second operand is the result, and the bytes of each point.
func (p *patching) transformLate(filters *ir.Tensor, width int) (*kernel.Launch, int) {
	count := func(n, stride int) []int { return multiples(dim.Of(n), dim.Of(stride), 1) }
	taps := filters.Shape[0] * filters.Shape[1]
	starts, columns := count(taps, filters.Len()/taps), count(p.filterCount, 1)
	var narrow *ir.Tensor
	var form storage
	if p.whole {
		halves := sums(columns, []int{0, p.filterCount})
		narrow, form = narrowPairs(gatherPanels(ir.Data[int16](filters), starts, halves, count(p.channels, 2*p.filterCount), 2*width))
	} else {
		narrow, form = narrowFloats(gatherPanels(ir.Data[float32](filters), starts, columns, count(p.channels, p.filterCount), width))
	}
	words := ceilDiv(p.filterCount, width) * width * p.channels
	transformed := p.spectra(dim.One, words)
	pointBytes, size := 4*int(transformed.Strides[0].Offset()), form.elem.Size()
	return &kernel.Launch{
		Name: "winogradFilters", Doc: "transforms the filters of " + p.String() + ".",
		Operands: []kernel.Operand{kernel.Weights(narrow), transformed},
		Tiles:    dim.Of(ceilDiv(words, filterChunk)), TileCycles: dim.Of(p.points() * filterChunk / 4),
		Body: func(b *vec.Builder, args kernel.Args) {
			from, to := args.Tiles()
			step := min(b.Lanes, model.Lanes) // panels are multiples of this
			b.For(from.Times(filterChunk), to.Times(filterChunk).Min(vec.Const(words)), step, func(i vec.Int) {
				next := stepper(args.Operand(0).Add(i.Times(size)), vec.Const(words*size))
				load := func(int, int) vec.Vec { return form.load(b, next(), vec.Const(step)) }
				into := spectrum{args.Operand(1).Add(i.Times(4)), vec.Const(pointBytes)}
				toSpectrum(p.factors(b), p.down.filter, p.across.filter, load, into, vec.Const(step))
			})
		},
	}, pointBytes
}
