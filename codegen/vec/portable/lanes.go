package portable

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

var laneOperators = [program.NumOps]string{
	program.Add: "+", program.Sub: "-", program.Div: "/",
	program.CmpEqual: "==", program.CmpNotEqual: "!=", program.CmpLess: "<", program.CmpLessEqual: "<=",
	program.And: "&", program.Or: "|", program.Xor: "^",
	program.AddI32: "+", program.SubI32: "-", program.MulI32: "*", program.EqualI32: "==", program.GreaterI32: ">",
}

var (
	mathFunctions = [program.NumOps]string{program.Sqrt: "Sqrt", program.Floor: "Floor", program.Ceil: "Ceil", program.Trunc: "Trunc"}
	laneFunctions = [program.NumOps]string{
		program.Min: "min", program.Max: "max", program.MinI32: "min", program.MaxI32: "max", program.Round: "vecRound",
		program.ToFloat: "float32", program.TruncToInt: "int32", program.RoundToInt: "vecRoundToInt",
	}
	saturation = [...][2]int64{
		program.U8: {0, math.MaxUint8}, program.I8: {math.MinInt8, math.MaxInt8},
		program.U16: {0, math.MaxUint16}, program.I16: {math.MinInt16, math.MaxInt16},
	}
)

func (f *function) lane(in *program.Instr) {
	a, b := in.Args[0], in.Args[1]
	own := f.kinds[in.Dst]
	switch in.Op {
	case program.Return:
		f.add(jen.Return(f.operand(a, float)))
	case program.Store, program.StoreLane:
		f.store(in)
	case program.Select:
		f.branch(in.Dst, own.String(), f.value(a, truth), b, in.Args[2], func(from program.Reg) jen.Code {
			return jen.Id(f.name(in.Dst)).Op("=").Add(f.operand(from, own))
		})
	default:
		if f.only(in.Dst, program.Const) == nil && (in.Op != program.Move || a != in.Dst) {
			value, k := f.expression(in)
			f.define(in.Dst, convert(value, k, own))
		}
	}
}

// operands are an instruction's first two lanes, of which one at most is a Go constant.
func (f *function) operands(in *program.Instr, k kind) (x, y *jen.Statement) {
	a, b := in.Args[0], in.Args[1]
	switch {
	case b == 0:
		return f.value(a, k), nil
	case f.only(b, program.Const) == nil:
		return f.operand(a, k), f.value(b, k)
	}
	return f.value(a, k), f.operand(b, k)
}

func (f *function) expression(in *program.Instr) (*jen.Statement, kind) {
	a, b, own := in.Args[0], in.Args[1], f.kinds[in.Dst]
	args, result := kindsOf(in)
	switch in.Op {
	case program.Const:
		return call(own.String(), literal(in.Lane(0), own)), own
	case program.Move:
		if f.only(a, program.Const) != nil {
			return call(own.String(), f.operand(a, own)), own
		}
		return f.value(a, own), own
	case program.Arg:
		return jen.Id("x" + strconv.FormatInt(in.Imm, 10)), float
	case program.Call:
		return f.callShared(in), float
	case program.MinFast, program.AtMost:
		return call("vecLesser", f.operand(a, float), f.operand(b, float)), float
	case program.MaxFast, program.AtLeast:
		if limit := f.only(a, program.Const); limit != nil && limit.Lane(0) == 0 {
			return call("vecRelu", f.operand(b, float)), float
		}
		return call("vecGreater", f.operand(a, float), f.operand(b, float)), float
	case program.SplatInt:
		return call("int32", f.scalar(a)), bits
	case program.Load, program.Gather:
		if in.Type == program.F32 {
			return f.element(in, own.String(), 0), own
		}
		return f.widen(in), result
	}
	if f.isLogical(in) {
		x, y := f.operands(in, truth)
		if in.Op == program.AndNot {
			x = jen.Op("!").Add(x)
		}
		return x.Op([...]string{"&&", "||", "!=", "&&"}[in.Op-program.And]).Add(y), truth
	}
	if in.Op >= program.ShiftLeft && in.Op <= program.ShiftRightBy || in.Op >= program.MulPairs {
		return f.bitFields(in), bits
	}
	x, y := f.operands(in, args)
	switch {
	case laneOperators[in.Op] != "":
		return x.Op(laneOperators[in.Op]).Add(y), result
	case laneFunctions[in.Op] != "" && b == 0:
		return call(laneFunctions[in.Op], x), result
	case laneFunctions[in.Op] != "":
		return call(laneFunctions[in.Op], x, y), result
	case mathFunctions[in.Op] != "":
		return call("float32", jen.Qual("math", mathFunctions[in.Op]).Call(call("float64", x))), float
	}
	switch in.Op {
	case program.Mul: // The conversion stops Go from fusing it with a later sum.
		return call("float32", x.Op("*").Add(y)), float
	case program.FMA:
		return f.operand(in.Args[2], float).Op("+").Add(x).Op("*").Add(y), float
	case program.FNMA:
		return f.operand(in.Args[2], float).Op("-").Add(x).Op("*").Add(y), float
	case program.Abs:
		return f.value(a, bits).Op("&").Id("0x7fffffff"), bits
	case program.Neg:
		return jen.Op("-").Add(x), float
	case program.AndNot:
		return y.Op("&^").Add(x), bits
	}
	panic(fmt.Sprintf("portable: no Go for operation %d", in.Op))
}

// bitFields translates shifts and the operations on pairs.
func (f *function) bitFields(in *program.Instr) *jen.Statement {
	x := func() *jen.Statement { return f.value(in.Args[0], bits) }
	y := func() *jen.Statement { return f.value(in.Args[1], bits) }
	low := func(v *jen.Statement) *jen.Statement { return call("int32", call("int16", v)) }
	high := func(v *jen.Statement) *jen.Statement { return jen.Parens(v.Op(">>").Lit(16)) }
	count := number(in.Imm)
	if in.Args[1] != 0 {
		count = jen.Parens(y().Op("&").Lit(31))
	}
	switch in.Op {
	case program.ShiftLeft, program.ShiftLeftBy:
		return x().Op("<<").Add(count)
	case program.ShiftRight, program.ShiftRightBy:
		return call("int32", call("uint32", x()).Op(">>").Add(count))
	case program.ShiftRightSigned:
		return x().Op(">>").Add(count)
	case program.EvenBytes:
		return call("vecEvenBytes", x())
	case program.OddBytes:
		return call("vecEvenBytes", x().Op(">>").Lit(8))
	case program.MulPairs:
		return low(x()).Op("*").Add(low(y())).Op("+").Add(high(x())).Op("*").Add(high(y()))
	}
	operator := "-"
	if in.Op == program.AddPairs {
		operator = "+"
	}
	return jen.Parens(x().Op(operator).Add(y())).Op("&").Id("0xffff").Op("|").Parens(high(x()).Op(operator).Add(high(y()))).Op("<<").Lit(16)
}

func (f *function) callShared(in *program.Instr) *jen.Statement {
	if !slices.Contains(f.writer.callees, in.Callee) {
		f.writer.callees = append(f.writer.callees, in.Callee)
	}
	args := make([]jen.Code, in.Callee.Vecs)
	for i := range args {
		args[i] = f.operand(in.Args[i], float)
	}
	return call(in.Callee.Name, args...)
}

func (f *function) widen(in *program.Instr) *jen.Statement {
	switch in.Type {
	case program.F16:
		return call("vecFromHalf", f.element(in, "uint16", 0))
	case program.U8Pair:
		return call("int32", f.element(in, "uint8", 0)).Op("|").Add(call("int32", f.element(in, "uint8", 1))).Op("<<").Lit(16)
	case program.I8Pair:
		return call("int32", call("uint16", f.element(in, "int8", 0))).Op("|").Add(call("int32", f.element(in, "int8", 1))).Op("<<").Lit(16)
	}
	return call("int32", f.element(in, elementTypes[in.Type], 0))
}

func (f *function) store(in *program.Instr) {
	a, goType := in.Args[0], elementTypes[in.Type]
	var value *jen.Statement
	switch in.Type {
	case program.F32:
		k := bits
		if f.kinds[a] == float {
			k = float
		}
		goType, value = k.String(), f.operand(a, k)
	case program.F16:
		value = call("vecToHalf", f.operand(a, float))
	default:
		limits := saturation[in.Type]
		value = call(goType, call("min", call("max", f.operand(a, bits), number(limits[0])), number(limits[1])))
	}
	f.add(f.element(in, goType, 0).Op("=").Add(value))
}
