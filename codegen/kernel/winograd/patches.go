package winograd

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// patching describes the transforms of a Winograd, one patch at a time.
type patching struct {
	down, across          filtering
	channels, filterCount int
	integer               bool // the sums are exact int32, and channels counts pairs
	rounded               bool // as in Op
	shift                 int  // of integer sums: the bits by which the transforms scale them
	epilogue              ir.Expr
	size                  []dim.Dim    // of the output: batch, height, width
	grid                  []dim.Dim    // the same in patches
	form                  weights.Form // of the stored filters, which lie in panels
	input                 image
	outputs               []image // the result, then the epilogue's further inputs
}

// image is the layout of an operand, [batch, height, width, channels].
type image struct {
	elem    vec.Type
	strides []dim.Dim // in bytes
}

// spectrum is one transformed patch: the channels of each point are contiguous.
type spectrum struct {
	at     vec.Ptr
	stride vec.Int // bytes from point to point
}

// patchStage describes a transform between the patch with some number and its spectrum.
type patchStage func(b *vec.Builder, args kernel.Args, operands []vec.Ptr, patch vec.Int, s spectrum)

// newPatching takes the input, the output and the epilogue's further inputs.
func newPatching(w *Op, filters []int, operands []kernel.Operand) *patching {
	size := operands[1].Shape[:3]
	p := &patching{
		down: newFiltering(w.Down, filters[0]), across: newFiltering(w.Across, filters[1]),
		channels: filters[2], filterCount: filters[3], epilogue: w.Epilogue, rounded: w.Rounded,
		size: size, grid: []dim.Dim{size[0], size[1].CeilDiv(dim.Of(w.Down)), size[2].CeilDiv(dim.Of(w.Across))},
	}
	p.integer = operands[0].Elem == ir.Int16
	if p.integer {
		var down, across int
		p.down, down = integerFiltering(w.Down, filters[0])
		p.across, across = integerFiltering(w.Across, filters[1])
		p.channels, p.shift, p.form.Elem = p.channels/2, down+across, vec.I32
	}
	var images []image
	for _, o := range operands {
		im := image{lanes.Type(o.Elem), make([]dim.Dim, o.Rank())}
		for i, stride := range o.Strides {
			im.strides[i] = stride.Times(o.Elem.Size())
		}
		images = append(images, im)
	}
	p.input, p.outputs = images[0], images[1:]
	return p
}

func (p *patching) taps() int      { return len(p.down.filter[0]) * len(p.across.filter[0]) }
func (p *patching) panel() int     { return contract.PanelFor(p.filterCount) }
func (p *patching) points() int    { return len(p.down.data) * len(p.across.data) }
func (p *patching) count() dim.Dim { return dim.Product(p.grid...) }

func (p *patching) factors(b *vec.Builder) arithmetic {
	if p.integer {
		return onPairs(b)
	}
	return onFloats(b)
}

// word is the type of a spectrum's elements.
func (p *patching) word() ir.DType {
	if p.integer {
		return ir.Int32
	}
	return ir.Float32
}

// corner returns the batch, row and column of a patch's first output.
func (p *patching) corner(args kernel.Args, patch vec.Int) []vec.Int {
	down, across := args.Dim(p.grid[1]).Max(vec.Const(1)), args.Dim(p.grid[2]).Max(vec.Const(1))
	line := patch.Div(across)
	return []vec.Int{line.Div(down), line.Mod(down).Times(len(p.down.back)), patch.Mod(across).Times(len(p.across.back))}
}

func (im image) at(args kernel.Args, origin vec.Ptr, index ...vec.Int) vec.Ptr {
	var bytes vec.Int
	for i, position := range index {
		bytes = bytes.Add(position.Mul(args.Dim(im.strides[i])))
	}
	return origin.Add(bytes)
}

// stepper returns a function that gives p, p+stride, p+2*stride, ...
func stepper(p vec.Ptr, stride vec.Int) func() vec.Ptr {
	started := false
	return func() vec.Ptr {
		if bytes, fixed := stride.Const(); started && fixed {
			p = p.At(bytes)
		} else if started {
			p = p.Add(stride)
		}
		started = true
		return p
	}
}

// firstPass applies a matrix to each of some rows, which load gives in row-major order. It
// returns a reader of the columns of the result, which waits on the stack.
func firstPass(b arithmetic, m matrix, rows int, load func(row, column int) vec.Vec) func(column vec.Int) []vec.Vec {
	size := 4 * b.Lanes
	kept := b.Local(rows * len(m) * size)
	for row := range rows {
		xs := make([]vec.Vec, len(m[0]))
		for column := range xs {
			xs[column] = load(row, column)
		}
		for column, y := range m.apply(b, xs) {
			b.Store(kept.At((column*rows+row)*size), y)
		}
	}
	return func(column vec.Int) []vec.Vec {
		at, xs := kept.Add(column.Times(rows*size)), make([]vec.Vec, rows)
		for row := range xs {
			xs[row] = b.Load(at.At(row * size))
		}
		return xs
	}
}

// toSpectrum stores down * X * across', for count channels. Points are in column-major order.
func toSpectrum(b arithmetic, down, across matrix, load func(row, column int) vec.Vec, s spectrum, count vec.Int) {
	column, next := firstPass(b, across, len(down[0]), load), stepper(s.at, s.stride)
	for j := range across {
		for _, y := range down.apply(b, column(vec.Const(j))) {
			b.StoreN(next(), y, count)
		}
	}
}

func (p *patching) transformInput(b *vec.Builder, args kernel.Args, operands []vec.Ptr, patch vec.Int, s spectrum) {
	corner := p.input.at(args, operands[0], p.corner(args, patch)...)
	b.Over("channels").ForLanes(vec.Const(p.channels), func(channel, count vec.Int) {
		nextRow := stepper(corner.Add(channel.Times(4)), args.Dim(p.input.strides[1]))
		var next func() vec.Ptr
		toSpectrum(p.factors(b), p.down.data, p.across.data, func(_, column int) vec.Vec {
			if column == 0 {
				next = stepper(nextRow(), args.Dim(p.input.strides[2]))
			}
			return b.LoadN(next(), count)
		}, spectrum{s.at.Add(channel.Times(4)), s.stride}, count)
	})
}

// transformOutput takes the input, then the operands of p.outputs, then the stored filters.
func (p *patching) transformOutput(b *vec.Builder, args kernel.Args, all []vec.Ptr, patch vec.Int, s spectrum) {
	operands := all[1 : len(all)-1]
	corner, sums := p.corner(args, patch), onFloats(b)
	if p.integer {
		sums = onInt32s(b)
	}
	// inside is how many of a patch's outputs along an axis exist.
	inside := func(axis, outputs int) vec.Int {
		if p.size[axis] == p.grid[axis].Times(outputs) {
			return vec.Const(outputs)
		}
		return args.Dim(p.size[axis]).Sub(corner[axis]).Min(vec.Const(outputs))
	}
	rows, columns := inside(1, len(p.down.back)), inside(2, len(p.across.back))
	origins := make([]vec.Ptr, len(operands))
	for i, im := range p.outputs {
		origins[i] = im.at(args, operands[i], corner...)
	}
	position := func(filter, row, column vec.Int) []vec.Ptr {
		at := make([]vec.Ptr, len(operands))
		for k, im := range p.outputs {
			at[k] = im.at(args, im.at(args, origins[k], vec.Const(0), vec.Const(0), vec.Const(0), filter), vec.Const(0), row, column)
		}
		return at
	}
	var sizes magnitudes
	if !p.integer {
		sizes = newMagnitudes(b, len(p.down.back), len(p.across.back))
	}
	b.Over("filters").ForLanes(vec.Const(p.filterCount), func(filter, count vec.Int) {
		next := stepper(s.at.Add(filter.Times(4)), s.stride)
		row := firstPass(sums, p.down.back, len(p.across.data), func(int, int) vec.Vec { return b.LoadN(next(), count) })
		b.Over("rows").For(vec.Const(0), rows, 1, func(i vec.Int) {
			at, ys := position(filter, i, vec.Const(0)), p.across.back.apply(sums, row(i))
			if !p.integer {
				sizes.add(i, ys)
			}
			for j, y := range ys {
				b.If(vec.Const(j).Lt(columns), func() { p.store(b, args, at, j, y, count) })
			}
		})
	})
	if p.integer {
		return
	}
	b.If(sizes.areUneven(rows, columns), func() {
		p.sumPlainly(b, args, p.input.at(args, all[0], corner...), all[len(all)-1], rows, columns, func(filter, i, j vec.Int, sum vec.Vec, count vec.Int) {
			p.store(b, args, position(filter, i, j), 0, sum, count)
		})
	})
}

// store applies the epilogue to one vector of a row and writes it.
func (p *patching) store(b *vec.Builder, args kernel.Args, row []vec.Ptr, column int, sum vec.Vec, count vec.Int) {
	at := func(i int) vec.Ptr { return args.Offset(row[i], p.outputs[i].strides[2].Times(column)) }
	if p.shift > 0 {
		sum = b.ShiftRightSigned(sum, p.shift)
	}
	value := lanes.Eval(b, p.epilogue, func(i int) vec.Vec {
		im := p.outputs[i]
		switch {
		case i == 0:
			return sum
		case im.strides[3] == dim.Zero:
			return b.BroadcastAs(im.elem, at(i))
		}
		return b.LoadStrided(im.elem, at(i), args.Dim(im.strides[3]), count)
	})[0]
	b.StoreStrided(p.outputs[0].elem, at(0), args.Dim(p.outputs[0].strides[3]), value, count)
}
