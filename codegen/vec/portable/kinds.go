package portable

import (
	"math"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// kind is the Go type in which a lane is kept, chosen to save conversions.
type kind uint8

const (
	either kind = iota // what an operation wants that only moves bits
	float
	bits
	truth
)

func (k kind) String() string {
	return [...]string{float: "float32", bits: "int32", truth: "bool", double: "float64", long: "int64"}[k]
}

// kindsOf gives the kinds of an operation's lane arguments and of its result.
func kindsOf(in *program.Instr) (args, result kind) {
	switch op := in.Op; {
	case op == program.Load || op == program.Store:
		switch in.Type {
		case program.F32:
			return either, either
		case program.F16:
			return float, float
		}
		return bits, bits
	case op == program.Const || op == program.Move || op == program.Select || op == program.StoreLane:
		return either, either
	case op == program.Gather:
		return bits, either
	case op >= program.CmpEqual && op <= program.CmpLessEqual:
		return float, truth
	case op == program.EqualI32 || op == program.GreaterI32:
		return bits, truth
	case op == program.ToDouble || op == program.ToSingle:
		return float, float
	case op == program.ToFloat:
		return bits, float
	case op == program.TruncToInt || op == program.RoundToInt:
		return float, bits
	case op >= program.Add && op <= program.Round || op == program.Arg || op == program.Call || op == program.Return:
		return float, float
	}
	return bits, bits
}

// isLogical reports whether the instruction combines two truths.
func (f *function) isLogical(in *program.Instr) bool {
	return in.Op >= program.And && in.Op <= program.AndNot &&
		f.kinds[in.Args[0]] == truth && f.kinds[in.Args[1]] == truth && in.Args[0] != in.Args[1]
}

// inferKinds lets the uses of each group of lanes that are copied to one
// another vote on its kind.
func (f *function) inferKinds() {
	f.kinds = make([]kind, len(f.Classes))
	groups := make([]program.Reg, len(f.Classes))
	find := func(r program.Reg) program.Reg {
		for groups[r] != 0 {
			r = groups[r]
		}
		return r
	}
	floatLead := make([]int, len(f.Classes))
	vote := func(r program.Reg, k kind) { floatLead[find(r)] += [...]int{float: 1, bits: -1, truth: -1}[k] }
	for at := range f.Code {
		in := &f.Code[at]
		args, result := kindsOf(in)
		if (result == truth || f.isLogical(in)) && len(f.ranges[in.Dst].Writes) == 1 {
			f.kinds[in.Dst] = truth
		}
		vote(in.Dst, result)
		for i, arg := range in.Args {
			vote(arg, args)
			copied := in.Op == program.Move && i == 0 || in.Op == program.Select && (i == 1 || i == 2)
			if from, to := find(arg), find(in.Dst); copied && from != to && f.only(arg, program.Const) == nil {
				groups[from] = to
				floatLead[to] += floatLead[from]
			}
		}
	}
	for r := range f.kinds {
		if f.kinds[r] == either {
			f.kinds[r] = bits
			if floatLead[find(program.Reg(r))] > 0 {
				f.kinds[r] = float
			}
		}
	}
}

// value is a lane as the wanted kind. It is never a Go constant, whose
// arithmetic has other rules.
func (f *function) value(r program.Reg, want kind) *jen.Statement {
	if constant := f.only(r, program.Const); constant != nil {
		return convert(call("vecFloat", number(int64(int32(constant.Lane(0))))), float, want)
	}
	return convert(f.use(r), f.kinds[r], want)
}

// operand is like value, but may be an untyped constant.
func (f *function) operand(r program.Reg, want kind) *jen.Statement {
	if constant := f.only(r, program.Const); constant != nil && want != truth {
		return literal(constant.Lane(0), want)
	}
	return f.value(r, want)
}

func literal(lane uint32, want kind) *jen.Statement {
	x := float64(math.Float32frombits(lane))
	if want == bits || math.IsNaN(x) || math.IsInf(x, 0) || lane == 1<<31 {
		return convert(number(int64(int32(lane))), bits, want)
	}
	return jen.Id(strconv.FormatFloat(x, 'g', -1, 32))
}

func convert(x *jen.Statement, from, to kind) *jen.Statement {
	switch {
	case from == to:
		return x
	case from == truth:
		return convert(call("vecMask", x), bits, to)
	case from == float:
		return convert(call("vecBits", x), bits, to)
	case to == float:
		return call("vecFloat", x)
	}
	return x.Op("!=").Lit(0)
}
