package vec

import "github.com/onnxc/onnxc/codegen/vec/program"

// LoadStrided reads n elements of type t, stride bytes apart, and zeroes the
// other lanes. Constant strides of -1, 0, 1 and 2 elements are fastest; the
// last may read the gaps between its elements.
func (b *Builder) LoadStrided(t Type, p Ptr, stride, n Int) Vec {
	size := t.Size()
	if b.Lanes == 1 || stride.Is(size) {
		return b.LoadAs(t, p, n)
	}
	count, fixed := n.Const()
	count = min(count, b.Lanes)
	switch {
	case !fixed:
		return b.loadStridedLoop(t, p, stride, n)
	case count <= 1:
		return b.LoadAs(t, p, n)
	case stride.Is(0):
		return b.KeepN(b.BroadcastAs(t, p), n, b.Zero())
	case stride.Is(-size):
		return b.reverseFirst(b.LoadAs(t, p.At(-(count-1)*size), n), count)
	case stride.Is(2 * size):
		return b.loadEveryOther(t, p, count)
	}
	address := laneAddresses(p, stride)
	var join func(from, to int) Vec
	join = func(from, to int) Vec {
		if to-from == 1 {
			return b.BroadcastAs(t, address())
		}
		middle := (from + to) / 2
		return b.KeepN(join(from, middle), Const(middle), join(middle, to))
	}
	return b.KeepN(join(0, count), n, b.Zero())
}

// laneAddresses yields p, p+stride, p+2*stride, ... with one addition for every two.
func laneAddresses(p Ptr, stride Int) func() Ptr {
	lane := -1
	return func() Ptr {
		lane++
		if lane%2 == 1 {
			return p.Add(stride)
		}
		if lane > 0 {
			p = p.Index(stride, 2)
		}
		return p
	}
}

func (b *Builder) reverseFirst(v Vec, count int) Vec {
	return b.shuffleBy(v, v, func(i int) int {
		if i < count {
			return count - 1 - i
		}
		return i
	})
}

func (b *Builder) loadEveryOther(t Type, p Ptr, count int) Vec {
	span := 2*count - 1
	low := b.LoadAs(t, p, Const(span))
	if span < b.Lanes {
		return b.shuffleBy(low, low, func(i int) int { return min(2*i, b.Lanes-1) })
	}
	// The second load starts one element early, so that it ends on the last one wanted.
	high := b.LoadAs(t, p.At((b.Lanes-1)*t.Size()), Const(span-b.Lanes+1))
	return b.shuffleBy(low, high, func(i int) int { return 2*i + 2*i/b.Lanes })
}

func (b *Builder) loadStridedLoop(t Type, p Ptr, stride, n Int) Vec {
	n = n.Min(b.All())
	v, at := b.Var(b.zeroOf(t)), b.PtrVar(p.Add(stride.Mul(n)))
	b.Over("lanes").Repeat(n, func() {
		b.SetPtr(at, at.Index(stride, -1))
		b.Set(v, b.KeepN(b.BroadcastAs(t, at), Const(1), b.rotate(v, -1)))
	})
	return b.Value(v)
}

// StoreStrided writes the first n lanes as elements of type t, stride bytes
// apart, and nothing between them.
func (b *Builder) StoreStrided(t Type, p Ptr, stride Int, v Vec, n Int) {
	count, fixed := n.Const()
	count = min(count, b.Lanes)
	switch {
	case b.Lanes == 1 || stride.Is(t.Size()):
		b.StoreAs(t, p, v, n)
	case !fixed:
		at, rest := b.PtrVar(p), b.Var(v)
		b.Over("lanes").Repeat(n.Min(b.All()), func() {
			b.StoreAs(t, at, rest, Const(1))
			b.Set(rest, b.rotate(rest, 1))
			b.Advance(at, stride)
		})
	case stride.Is(-t.Size()):
		b.StoreAs(t, p.At(-(count-1)*t.Size()), b.reverseFirst(v, count), n)
	default:
		address := laneAddresses(p, stride)
		group := v
		for lane := range count {
			if lane%4 == 0 {
				group = b.swapLanes(v, lane)
			}
			b.StoreLane(t, address(), group, lane%4)
		}
	}
}

// StoreLane writes one lane as an element of type t.
func (b *Builder) StoreLane(t Type, p Ptr, v Vec, lane int) {
	b.require(lane >= 0 && lane < b.Lanes, "no such lane")
	if t.Size() != 4 || lane%4 == 0 {
		b.StoreAs(t, p, b.swapLanes(v, lane), Const(1))
		return
	}
	in := b.access(program.StoreLane, F32, p)
	in.Args[0], in.Imm = b.swapLanes(v, lane&^3).reg, int64(lane%4)
	b.emit(in)
}
