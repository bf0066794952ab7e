package portable

import (
	"math"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// A lane of 64 bits is a float64 or an int64, whichever first gives it a value.
const (
	double = truth + 1 + iota
	long
)

var longMath = [program.NumOps]string{
	program.Sqrt: "Sqrt", program.Floor: "Floor", program.Ceil: "Ceil", program.Trunc: "Trunc", program.Round: "RoundToEven",
}

// isLong reports whether an instruction reads or writes a lane of 64 bits.
func (f *function) isLong(in *program.Instr) bool {
	return in.Long || f.Classes[in.Dst] == program.Long
}

// longKindsOf is kindsOf for such an instruction.
func (f *function) longKindsOf(in *program.Instr) (args, result kind) {
	switch in.Op {
	case program.Load, program.Store:
		if in.Type == program.F64 {
			return double, double
		}
		return long, long
	case program.Const:
		return long, long
	case program.Move:
		return f.kinds[in.Args[0]], f.kinds[in.Args[0]]
	case program.Select:
		return f.kinds[in.Args[2]], f.kinds[in.Args[2]]
	case program.Extend:
		return bits, long
	case program.Shorten:
		return long, bits
	case program.ToDouble:
		return float, double
	case program.ToSingle:
		return double, float
	}
	longer := [...]kind{float: double, bits: long, truth: truth}
	args, result = kindsOf(in)
	return longer[args], longer[result]
}

// inferLongKinds gives kinds to the lanes of 64 bits. A variable that starts as a constant
// takes its kind from what it is assigned later.
func (f *function) inferLongKinds() {
	for at := range f.Code {
		if in := &f.Code[at]; f.Classes[in.Dst] == program.Long {
			_, f.kinds[in.Dst] = f.longKindsOf(in)
		}
	}
}

func (f *function) longValue(r program.Reg, want kind) *jen.Statement {
	if f.Classes[r] != program.Long {
		return f.value(r, want)
	}
	return convertLong(f.use(r), f.kinds[r], want)
}

func convertLong(x *jen.Statement, from, to kind) *jen.Statement {
	switch {
	case from < double || from == to:
		return convert(x, from, to)
	case to == double:
		return jen.Qual("math", "Float64frombits").Call(call("uint64", x))
	}
	return call("int64", jen.Qual("math", "Float64bits").Call(x))
}

func (f *function) longLane(in *program.Instr) {
	a, b, own := in.Args[0], in.Args[1], f.kinds[in.Dst]
	args, result := f.longKindsOf(in)
	choose := func(condition jen.Code, yes, no program.Reg) {
		f.branch(in.Dst, own.String(), condition, yes, no, func(from program.Reg) jen.Code {
			return jen.Id(f.name(in.Dst)).Op("=").Add(f.longValue(from, own))
		})
	}
	switch in.Op {
	case program.Store:
		f.add(f.element(in, args.String(), 0).Op("=").Add(f.longValue(a, args)))
	case program.Select:
		choose(f.value(a, truth), b, in.Args[2])
	case program.MinFast, program.AtMost:
		choose(f.longValue(a, double).Op("<").Add(f.longValue(b, double)), a, b)
	case program.MaxFast, program.AtLeast:
		choose(f.longValue(a, double).Op(">").Add(f.longValue(b, double)), a, b)
	default:
		if in.Op != program.Move || a != in.Dst {
			f.define(in.Dst, convertLong(f.longExpression(in, args, result), result, own))
		}
	}
}

func (f *function) longExpression(in *program.Instr, args, result kind) *jen.Statement {
	arg := func(i int) *jen.Statement { return f.longValue(in.Args[i], args) }
	switch in.Op {
	case program.Const:
		return call("int64", jen.Id(strconv.FormatInt(int64(in.Lane(0))|int64(in.Lane(1))<<32, 10)))
	case program.Load:
		return f.element(in, result.String(), 0)
	case program.Move:
		return arg(0)
	case program.Extend, program.Shorten, program.ToDouble, program.ToSingle, program.ToFloat, program.TruncToInt:
		return call(result.String(), arg(0))
	case program.Mul: // The conversion stops Go from fusing it with a later sum.
		return call("float64", arg(0).Op("*").Add(arg(1)))
	case program.FMA:
		return arg(2).Op("+").Add(arg(0)).Op("*").Add(arg(1))
	case program.FNMA:
		return arg(2).Op("-").Add(arg(0)).Op("*").Add(arg(1))
	case program.AndNot:
		return arg(1).Op("&^").Add(arg(0))
	case program.MulLow:
		low := func(i int) *jen.Statement { return jen.Parens(arg(i).Op("&").Add(number(math.MaxUint32))) }
		return low(0).Op("*").Add(low(1))
	case program.ShiftLeft:
		return arg(0).Op("<<").Add(number(in.Imm))
	case program.ShiftRight:
		return call("int64", call("uint64", arg(0)).Op(">>").Add(number(in.Imm)))
	}
	switch {
	case longMath[in.Op] != "":
		return jen.Qual("math", longMath[in.Op]).Call(arg(0))
	case laneFunctions[in.Op] != "":
		return call(laneFunctions[in.Op], arg(0), arg(1))
	}
	return arg(0).Op(laneOperators[in.Op]).Add(arg(1))
}
