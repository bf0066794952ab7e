package rewrite

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// fuseGelu recognises 0.5x(1 + erf(x/√2)) and its tanh approximation. Exporters order and group
// the products in many ways, so the nodes are multiplied out and compared as polynomials.
func fuseGelu(e *editor, n *onnx.Node) bool {
	if e.opset < 20 || !is(n, "Mul", "Div", "Add") {
		return false
	}
	nearby := e.arithmeticInputs(n, 3)
	for _, name := range nearby {
		gate := e.onlyFrom(name, "Erf", "Tanh")
		if gate == nil {
			continue
		}
		argument, attrs := polynomial{1: {1 / math.Sqrt2}}, []*onnx.Attr(nil)
		if is(gate, "Tanh") {
			scale := math.Sqrt(2 / math.Pi)
			argument, attrs = polynomial{1: {scale}, 3: {scale * 0.044715}}, []*onnx.Attr{textAttr("approximate", "tanh")}
		}
		for _, x := range nearby {
			t, _ := e.typeOf(x)
			m := expansion{editor: e, x: x, gate: name, rank: t.Rank()}
			whole, ok := m.node(n, 0)
			inner, alsoOK := m.value(input(gate, 0), 0)
			// ONNX Runtime has no float64 Gelu.
			if ok && alsoOK && m.elem != ir.Float64 && whole.near(polynomial{1: {0.5, 0.5}}, m.elem) && inner.near(argument, m.elem) {
				return e.replace(n, "Gelu", []string{x}, attrs...)
			}
		}
	}
	return false
}

// arithmeticInputs lists the values that reach n through at most depth arithmetic nodes.
func (e *editor) arithmeticInputs(n *onnx.Node, depth int) []string {
	if depth == 0 || operands(n) == nil {
		return nil
	}
	names := slices.Clone(n.Inputs)
	for _, name := range n.Inputs {
		names = append(names, e.arithmeticInputs(e.from(name, "Add", "Mul", "Div"), depth-1)...)
	}
	return names
}

// polynomial holds the coefficient of x^i * gate^j at [i][j].
type polynomial [4][2]float64

// plus returns p + scale*q.
func (p polynomial) plus(scale float64, q polynomial) polynomial {
	for i := range 8 {
		p[i/2][i%2] += float64(scale * q[i/2][i%2])
	}
	return p
}

// times returns the product, or false if its degree is too high.
func (p polynomial) times(q polynomial) (product polynomial, ok bool) {
	for a := range 8 {
		for b := range 8 {
			term, i, j := float64(p[a/2][a%2]*q[b/2][b%2]), a/2+b/2, a%2+b%2
			if term == 0 {
				continue
			}
			if i > 3 || j > 1 {
				return product, false
			}
			product[i][j] += term
		}
	}
	return product, true
}

// near allows for constants that were rounded to elem, or written with five digits.
func (p polynomial) near(want polynomial, elem ir.DType) bool {
	tolerance := 2e-5
	if elem.IsNarrow() {
		tolerance = 1e-3
	}
	for i := range 8 {
		if got, want := p[i/2][i%2], want[i/2][i%2]; !(math.Abs(got-want) <= tolerance*want) {
			return false
		}
	}
	return true
}

// expansion multiplies out arithmetic on x, gate and scalar constants.
type expansion struct {
	*editor
	x, gate string
	rank    int      // of x, which a constant must not raise
	elem    ir.DType // of the constants
}

func (m *expansion) value(name string, depth int) (polynomial, bool) {
	switch c, isScalar := m.scalar(name); {
	case name == m.x:
		return polynomial{1: {1}}, true
	case name == m.gate:
		return polynomial{0: {0, 1}}, true
	case isScalar:
		m.elem = m.constants[name].Elem
		return polynomial{0: {c}}, len(m.constants[name].Shape) <= m.rank
	}
	return m.node(m.from(name, "Add", "Mul", "Div", "Pow"), depth+1)
}

func (m *expansion) node(n *onnx.Node, depth int) (polynomial, bool) {
	if depth > 6 || operands(n) == nil {
		return polynomial{}, false
	}
	p, ok := m.value(n.Inputs[0], depth)
	if !ok {
		return p, false
	}
	if is(n, "Pow") { // its exponent may be of any type
		square, ok := p.times(p)
		cube, alsoOK := square.times(p)
		if exponent := m.constants[n.Inputs[1]]; exponent == nil || exponent.Len() != 1 || len(exponent.Shape) > m.rank {
			return p, false
		} else if m.isAll(n.Inputs[1], 2) {
			return square, ok
		}
		return cube, ok && alsoOK && m.isAll(n.Inputs[1], 3)
	}
	q, ok := m.value(n.Inputs[1], depth)
	switch {
	case !ok:
		return q, false
	case is(n, "Add"):
		return p.plus(1, q), true
	case is(n, "Mul"):
		return p.times(q)
	}
	return polynomial{}.plus(1/q[0][0], p), q == polynomial{0: {q[0][0]}}
}
