package dim

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// machine evaluates d as generated code does: term by term, in wrapping int64 arithmetic.
func machine(d Dim, symbols []int64) int64 {
	sum := d.Offset()
	for _, t := range d.Terms() {
		product := t.Coef
		for _, a := range t.Atoms {
			if a.IsSymbol() {
				product *= symbols[a.ID]
				continue
			}
			var args []int64
			for _, arg := range a.Args {
				args = append(args, machine(arg, symbols))
			}
			product *= applyKind(a.Kind, args)
		}
		sum += product
	}
	return sum
}

func applyKind(kind Kind, args []int64) int64 {
	switch kind {
	case KindDiv:
		if args[1] == 0 {
			return 0
		}
		return floorDiv(args[0], args[1])
	case KindGroup:
		return args[0]
	case KindMin:
		return slices.Min(args)
	case KindMax:
		return slices.Max(args)
	case KindPositive:
		return indicator(args[0] > 0)
	case KindIsZero:
		return indicator(args[0] == 0)
	}
	return append(slices.DeleteFunc(args, func(x int64) bool { return x == 1 }), 1)[0]
}

func indicator(truth bool) int64 {
	if truth {
		return 1
	}
	return 0
}

// sample is an expression with its value in plain integer arithmetic.
type sample struct {
	dim   Dim
	value int64
}

// combine applies a random operation, unless integer arithmetic would overflow or divide by zero.
func combine(t *rapid.T, x, y, z sample) (sample, string) {
	a, b := big.NewInt(x.value), big.NewInt(y.value)
	exact := func(d Dim, value *big.Int) sample {
		if !value.IsInt64() {
			return x
		}
		return sample{d, value.Int64()}
	}
	divides := y.value != 0 && (y.value != -1 || x.value != math.MinInt64)
	op := rapid.SampledFrom([]string{"add", "sub", "mul", "div", "mod", "min", "max", "less", "equal", "select"}).Draw(t, "op")
	result := x
	switch {
	case op == "add":
		result = exact(x.dim.Add(y.dim), a.Add(a, b))
	case op == "sub":
		result = exact(x.dim.Sub(y.dim), a.Sub(a, b))
	case op == "mul":
		result = exact(x.dim.Mul(y.dim), a.Mul(a, b))
	case op == "div" && divides:
		result = sample{x.dim.Div(y.dim), floorDiv(x.value, y.value)}
	case op == "mod" && divides:
		result = sample{x.dim.Mod(y.dim), x.value - floorDiv(x.value, y.value)*y.value}
	case op == "min":
		result = sample{Min(x.dim, y.dim), min(x.value, y.value)}
	case op == "max":
		result = sample{Max(x.dim, y.dim), max(x.value, y.value)}
	case op == "less":
		result = sample{Less(x.dim, y.dim), indicator(x.value < y.value)}
	case op == "equal":
		result = sample{Equal(x.dim, y.dim), indicator(x.value == y.value)}
	case op == "select":
		result = sample{Select(Less(z.dim, y.dim), x.dim, y.dim), []int64{y.value, x.value}[indicator(z.value < y.value)]}
	}
	return result, fmt.Sprintf("%s(%v, %v; %v)", op, x.dim, y.dim, z.dim)
}

func agreesWithIntegers(t *rapid.T, small bool, sizes, signed, constants *rapid.Generator[int64]) {
	symbols := []int64{sizes.Draw(t, "n0"), sizes.Draw(t, "n1"), signed.Draw(t, "s2"), signed.Draw(t, "s3")}
	pool := []sample{{Size(0), symbols[0]}, {Size(1), symbols[1]}, {Signed(2), symbols[2]}, {Signed(3), symbols[3]}}
	for _, c := range rapid.SliceOfN(constants, 3, 3).Draw(t, "constants") {
		pool = append(pool, sample{Of(c), c})
	}
	pick := func() sample { return pool[len(pool)-1-rapid.IntRange(0, len(pool)-1).Draw(t, "operand")] }
	for range 8 {
		x, y := pick(), pick()
		if AtMost(x.dim, y.dim) && x.value > y.value {
			t.Fatalf("AtMost(%v, %v), but they are %d and %d at %v", x.dim, y.dim, x.value, y.value, symbols)
		}
		s, how := combine(t, x, y, pick())
		if len(s.dim.String()) > 2000 {
			continue
		}
		evaluated := s.dim.Eval(func(id int) int64 { return symbols[id] })
		if got := machine(s.dim, symbols); got != s.value || evaluated != s.value {
			t.Fatalf("%s = %v, which is %d (by Eval %d) at %v, want %d", how, s.dim, got, evaluated, symbols, s.value)
		}
		if lo, hi := s.dim.Bounds(); s.value < lo || s.value > hi {
			t.Fatalf("%s = %v is %d at %v, outside [%d, %d]", how, s.dim, s.value, symbols, lo, hi)
		}
		// Near the limits, reading an expression back may simplify it further.
		if parsed, rest, err := Parse(s.dim.String()); err != nil || rest != "" || machine(parsed, symbols) != s.value || parsed != s.dim && small {
			t.Fatalf("%s = %v is parsed as %v, then %q, with error %v", how, s.dim, parsed, rest, err)
		}
		pool = append(pool, s)
	}
}

func TestSmallArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agreesWithIntegers(t, true, rapid.Int64Range(0, 12), rapid.Int64Range(-12, 12), rapid.Int64Range(-9, 9))
	})
}

func TestArithmeticNearTheLimits(t *testing.T) {
	extreme := rapid.OneOf(
		rapid.Int64Range(-3, 3),
		rapid.SampledFrom([]int64{math.MinInt64, math.MinInt64 + 1, math.MaxInt64 - 1, math.MaxInt64, math.MinInt32, math.MaxInt32, 1 << 62, -1 << 62}),
	)
	sizes := rapid.SampledFrom([]int64{0, 1, 2, 7, MaxSize - 1, MaxSize})
	rapid.Check(t, func(t *rapid.T) { agreesWithIntegers(t, false, sizes, extreme, extreme) })
}

func TestNormalForm(t *testing.T) {
	n, m := Size(0), Size(1)
	for want, got := range map[string]Dim{
		"n0*n0-n1*n1":       n.Add(m).Mul(n.Sub(m)),
		"n1":                n.Mul(m).Times(6).Div(n.Times(6)),
		"div(n0+3, 4)":      n.CeilDiv(Of(2)).CeilDiv(Of(2)),
		"n0":                Min(n, Of(math.MaxInt64)),
		"0":                 Equal(n.Times(2), One),
		"1":                 Less(n, n.Add(m).Plus(1)),
		"iszero(n0-n1)":     Equal(m, n),
		"broadcast(n0, n1)": Broadcast(m, One, Broadcast(n, m)),
	} {
		if got.String() != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestParseRejects(t *testing.T) {
	for _, text := range []string{"", "n", "3+", "min(n0)", "div(n0, 2", "n99999999", "99999999999999999999"} {
		if d, _, err := Parse(text); err == nil {
			t.Errorf("%q is parsed as %v", text, d)
		}
	}
}
