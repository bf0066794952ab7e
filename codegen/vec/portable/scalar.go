package portable

import (
	"math"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

var relations = [...]string{
	program.Equal: "==", program.NotEqual: "!=", program.Less: "<", program.GreaterEqual: ">=",
	program.Greater: ">", program.LessEqual: "<=", program.Below: "<", program.NotBelow: ">=",
}

var integerOperators = [program.NumOps]string{
	program.IntAdd: "+", program.IntSub: "-", program.IntMul: "*", program.IntAnd: "&",
	program.IntShl: "<<", program.IntShr: ">>",
}

var elementTypes = [...]string{
	program.I32: "int32", program.U8: "uint8", program.I8: "int8", program.U16: "uint16", program.I16: "int16",
	program.F16: "uint16", program.I64: "int64",
}

// scalar is an integer, or a pointer's offset.
func (f *function) scalar(r program.Reg) *jen.Statement {
	switch arg := f.only(r, program.Arg); {
	case arg == nil:
		return f.use(r)
	case f.Classes[r] == program.Int:
		return jen.Id(f.paramName(arg))
	}
	return number(0)
}

func (f *function) second(in *program.Instr) *jen.Statement {
	if in.Args[1] == 0 {
		return number(in.Imm)
	}
	return f.scalar(in.Args[1])
}

func (f *function) condition(in *program.Instr, relation program.Relation) *jen.Statement {
	a, b := f.scalar(in.Args[0]), f.second(in)
	if relation >= program.Below {
		if in.Imm < 0 {
			b = call("vecInt", b)
		}
		a, b = call("uint", a), call("uint", b)
	}
	return a.Op(relations[relation]).Add(b)
}

func (f *function) integer(in *program.Instr) {
	a := in.Args[0]
	var value *jen.Statement
	switch in.Op {
	case program.Arg:
		if f.only(in.Dst, program.Arg) != nil {
			return
		}
		value = jen.Id(f.paramName(in))
	case program.Move:
		if a == in.Dst {
			return
		}
		value = f.scalar(a)
	case program.IntConst:
		value = number(in.Imm)
		if in.Imm < math.MinInt32 || in.Imm > math.MaxInt32 {
			value = call("vecInt", value)
		}
	case program.IntDiv:
		value = call("int", call("uint", f.scalar(a)).Op("/").Add(call("uint", f.second(in))))
	case program.IntSelect:
		if f.extremum(in) == "" {
			f.selectScalar(in)
			return
		}
		value = call(f.extremum(in), f.scalar(in.Args[2]), f.scalar(in.Args[3]))
	case program.IntLoad:
		value = f.element(in, elementTypes[in.Type], 0)
		if in.Type == program.I64 {
			value = call("vecInt", value)
		} else {
			value = call("int", value)
		}
	case program.IntStore:
		f.add(f.element(in, elementTypes[in.Type], 0).Op("=").Add(call(elementTypes[in.Type], f.scalar(a))))
		return
	case program.AnyLane:
		value = call("int", f.value(a, bits))
	default:
		b := f.second(in)
		if in.Args[1] != 0 && (in.Op == program.IntShl || in.Op == program.IntShr) {
			b = jen.Parens(b.Op("&").Lit(63))
		}
		value = f.scalar(a).Op(integerOperators[in.Op]).Add(b)
	}
	f.define(in.Dst, value)
}

// inferBases finds the pointers that stay in one buffer. Each of the others
// has a variable for its base.
func (f *function) inferBases() {
	f.bases = make([]string, len(f.Classes))
	for changed := true; changed; {
		changed = false
		for at := range f.Code {
			in := &f.Code[at]
			if in.Dst == 0 || f.Classes[in.Dst] != program.Ptr {
				continue
			}
			base := f.sourceBase(in)
			if f.bases[in.Dst] != "" && f.bases[in.Dst] != base || base[0] == 'b' {
				base = ownBase(in.Dst)
			}
			changed = changed || f.bases[in.Dst] != base
			f.bases[in.Dst] = base
		}
	}
}

func ownBase(r program.Reg) string { return "b" + strconv.Itoa(int(r)) }

func (f *function) sourceBase(in *program.Instr) string {
	switch in.Op {
	case program.Arg:
		return f.paramName(in)
	case program.Local:
		return "local"
	}
	return f.bases[in.Args[0]]
}

// setScalar assigns an integer, or a pointer's offset and, if it varies, its base.
func (f *function) setScalar(dst program.Reg, base string, value jen.Code) jen.Code {
	if own := ownBase(dst); f.bases[dst] == own && base != own {
		return jen.List(jen.Id(own), jen.Id(f.name(dst))).Op(f.assignment(dst)).List(jen.Id(base), value)
	}
	return jen.Id(f.name(dst)).Op(f.assignment(dst)).Add(value)
}

func (f *function) pointer(in *program.Instr) {
	a := in.Args[0]
	offset := number(0)
	switch in.Op {
	case program.Arg:
		if f.only(in.Dst, program.Arg) != nil {
			return
		}
	case program.Local:
		offset = number(in.Imm)
	case program.Move:
		if a == in.Dst {
			return
		}
		offset = f.scalar(a)
	default:
		offset = f.second(in)
		if in.Scale > 1 {
			offset.Op("*").Lit(int(in.Scale))
		}
		if f.only(a, program.Arg) == nil {
			offset = f.scalar(a).Op("+").Add(offset)
		}
	}
	if f.folds[in.Dst] {
		f.define(in.Dst, offset)
		return
	}
	f.add(f.setScalar(in.Dst, f.sourceBase(in), offset))
}

func (f *function) selectScalar(in *program.Instr) {
	f.branch(in.Dst, "int", f.condition(in, in.Relation), in.Args[2], in.Args[3], func(from program.Reg) jen.Code {
		return f.setScalar(in.Dst, f.bases[from], f.scalar(from))
	})
}

// branch gives dst one of two values.
func (f *function) branch(dst program.Reg, goType string, condition jen.Code, yes, no program.Reg, set func(from program.Reg) jen.Code) {
	if f.assignment(dst) == ":=" {
		f.add(jen.Var().Id(f.name(dst)).Id(goType))
	}
	statement := jen.If(condition).BlockFunc(func(g *jen.Group) {
		if yes != dst {
			g.Add(set(yes))
		}
	})
	if no != dst {
		statement.Else().Block(set(no))
	}
	f.add(statement)
}

// element is the memory some bytes past the instruction's address.
func (f *function) element(in *program.Instr, goType string, extra int) *jen.Statement {
	r := in.Args[program.Base]
	offset, constant := f.scalar(r), int64(in.Offset)+int64(extra)
	switch {
	case f.only(r, program.Arg) != nil:
		offset = number(constant)
	case constant > 0:
		offset.Op("+").Add(number(constant))
	case constant < 0:
		offset.Op("-").Add(number(-constant))
	}
	if in.Op == program.Gather {
		offset.Op("+").Lit(4).Op("*").Add(call("int", f.value(in.Args[0], bits)))
	}
	return jen.Op("*").Parens(jen.Op("*").Id(goType)).Call(jen.Qual("unsafe", "Add").Call(jen.Id(f.bases[r]), offset))
}
