package cells

import (
	"math/bits"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// maxUnits is how many hidden units, of all directions together, stay in registers.
const maxUnits = 32

// maxUnrolledWeights bounds the weights of a gate, whose products are all written out.
const maxUnrolledWeights = 256

// pitch is the number of lanes between directions: a power of two, so that each vector
// finds an element of its directions' states in one other.
func (s shape) pitch() int { return 1 << bits.Len(uint(s.hidden-1)) }

func (s shape) units() int { return s.pitch() * len(s.directions) }

func (s shape) fitsRegisters() bool {
	return s.units() <= maxUnits && s.units()*s.hidden <= maxUnrolledWeights && !s.hasLengths && !s.QuantizeHidden
}

// packRegisters returns [gates*hidden + extras, units]: what each unit multiplies an element
// of its direction's state by for a gate, and then its extra inputs.
func (s shape) packRegisters(weights []cellWeights) *ir.Tensor {
	products, width := s.Cell.Gates()*s.hidden, roundUp(s.units(), target.MaxLanes)
	packed := make([]float32, (products+s.extras)*width)
	for d, w := range weights {
		for j := range s.hidden {
			column := packed[d*s.pitch()+j:]
			for row := range products {
				gate, k := row/s.hidden, row%s.hidden
				column[row*width] = w.recurrent[(gate*s.hidden+j)*s.hidden+k]
			}
			for i := range s.extras {
				column[(products+i)*width] = w.extra[i*s.hidden+j]
			}
		}
	}
	return ir.VectorOf(packed...)
}

// portion is the part of a vector that one direction has.
type portion struct {
	direction
	lane, first, count int // first is a hidden unit
}

func (e *emitter) portions(vector int) []portion {
	var portions []portion
	low := vector * e.b.Lanes
	for i, d := range e.directions {
		from, to := max(i*e.pitch(), low), min(i*e.pitch()+e.hidden, low+e.b.Lanes)
		if from < to {
			portions = append(portions, portion{d, from - low, from - i*e.pitch(), to - from})
		}
	}
	return portions
}

func (e *emitter) shuffle(x, y vec.Vec, source func(lane int) int) vec.Vec {
	from := make([]int, e.b.Lanes)
	for lane := range from {
		from[lane] = source(lane)
	}
	return e.b.Shuffle(x, y, from)
}

// collect loads a vector of units, which start at offset in each direction's run.
func (e *emitter) collect(vector, offset int, source func(direction) run) vec.Vec {
	v := e.b.Zero()
	for _, s := range e.portions(vector) {
		part := e.load(source(s.direction), vec.Const(offset+s.first), vec.Const(s.count))
		if s.lane == 0 {
			v = part
			continue
		}
		v = e.shuffle(v, part, func(lane int) int {
			if lane >= s.lane && lane < s.lane+e.pitch() {
				return e.b.Lanes + lane - s.lane
			}
			return lane
		})
	}
	return v
}

// distribute undoes collect.
func (e *emitter) distribute(vector int, v vec.Vec, target func(direction) run) {
	for _, s := range e.portions(vector) {
		part := e.shuffle(v, v, func(lane int) int { return lane ^ s.lane })
		e.store(target(s.direction), vec.Const(s.first), part, vec.Const(s.count))
	}
}

// inRegisters runs every direction of one row.
func (e *emitter) inRegisters(row vec.Int) {
	b := e.b
	states := make([][]vec.Vec, e.states())
	for i := range states {
		for range roundUp(e.units(), b.Lanes) / b.Lanes {
			states[i] = append(states[i], b.Var(b.Zero()))
		}
	}
	eachState := func(statesOf func(layer int) []place, do func(vector int, v vec.Vec, at func(direction) run)) {
		for i, state := range states {
			for vector, v := range state {
				do(vector, v, func(d direction) run { return e.index(statesOf(d.layer)[i], vec.Const(d.index), row) })
			}
		}
	}
	e.resume(func(statesOf func(int) []place) {
		eachState(statesOf, func(vector int, v vec.Vec, at func(direction) run) { b.Set(v, e.collect(vector, 0, at)) })
	})
	first, end := e.stepRange()
	b.Over("steps").For(first, end, 1, func(step vec.Int) {
		now := func(p place, d direction) run {
			t := step
			if d.reverse {
				t = e.args.Dim(e.steps).Plus(-1).Sub(step)
			}
			return e.index(p, t, row, vec.Const(d.index))
		}
		e.stepRegisters(states, func(d direction) run { return now(e.layers[d.layer].projected, d) })
		for vector, h := range states[0] {
			e.distribute(vector, h, func(d direction) run { return now(e.layers[d.layer].y, d) })
		}
	})
	eachState(func(layer int) []place { return e.layers[layer].final }, e.distribute)
}

// stepRegisters advances the variables that hold the states.
func (e *emitter) stepRegisters(states [][]vec.Vec, projected func(direction) run) {
	b := e.b
	var h []vec.Vec
	for _, v := range states[0] {
		h = append(h, b.Value(v))
	}
	// Every vector's reset gate comes first: it starts the longest chain of the step.
	resets, candidateSource := make([]vec.Vec, len(h)), append([]vec.Vec{}, h...)
	unitOf := func(vector int) unit {
		weight := func(row int) vec.Vec {
			return b.Load(e.args.Operand(e.registers.operand).At(4 * (row*roundUp(e.units(), target.MaxLanes) + vector*b.Lanes)))
		}
		return unit{
			projected: func(gate int) vec.Vec { return e.collect(vector, gate*e.hidden, projected) },
			extra:     func(i int) vec.Vec { return weight(e.Cell.Gates()*e.hidden + i) },
			recurrent: func(gate int, addend vec.Vec) vec.Vec {
				source := h
				if e.resetsFirst() && gate == gruCandidate {
					source = candidateSource
				}
				return e.product(vector, source, addend, func(k int) vec.Vec { return weight(gate*e.hidden + k) })
			},
		}
	}
	for vector := 0; e.Cell == ir.GRU && vector < len(h); vector++ {
		resets[vector] = e.gate(0, unitOf(vector).sum(gruReset))
		candidateSource[vector] = b.Mul(resets[vector], h[vector])
	}
	for vector, v := range states[0] {
		switch u := unitOf(vector); {
		case len(e.portions(vector)) == 0:
		case e.Cell == ir.RNN:
			b.Set(v, e.gate(0, u.sum(0)))
		case e.Cell == ir.GRU:
			b.Set(v, e.gruStep(u, resets[vector], h[vector]))
		default:
			next, memory := e.lstmStep(u, b.Value(states[1][vector]))
			b.Set(v, next)
			b.Set(states[1][vector], memory)
		}
	}
}

// product multiplies each direction's state by its weights, for one vector of units.
func (e *emitter) product(vector int, state []vec.Vec, addend vec.Vec, weight func(k int) vec.Vec) vec.Vec {
	b := e.b
	chains := [2]vec.Vec{addend}
	for k := range e.hidden {
		origin := func(lane int) int { return (vector*b.Lanes+lane)&-e.pitch() + k }
		from := state[origin(0)/b.Lanes]
		element := e.shuffle(from, from, func(lane int) int { return origin(lane) % b.Lanes })
		if sum := &chains[k%2]; sum.IsSet() {
			*sum = b.FMA(element, weight(k), *sum)
		} else {
			*sum = b.Mul(element, weight(k))
		}
	}
	if !chains[1].IsSet() {
		return chains[0]
	}
	return b.Add(chains[0], chains[1])
}
