package portable

import (
	"math"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// mostFolded is how many operations one statement may take in, so that it stays a line to read.
const mostFolded = 4

// findFolds decides which values need no variable, because the one statement that uses them can compute them.
func (f *function) findFolds() {
	f.folds = make([]bool, len(f.Classes))
	f.folded = make([]*jen.Statement, len(f.Classes))
	users := make([][]int, len(f.Classes))
	for at := range f.Code {
		for _, arg := range f.operandsOf(&f.Code[at]) {
			users[arg] = append(users[arg], at)
		}
	}
	statement, size := make([]int, len(f.Code)), make([]int, len(f.Code)) // by instruction
	nextControl, nextStore := len(f.Code), len(f.Code)
	for at := len(f.Code) - 1; at >= 0; at-- {
		in := &f.Code[at]
		statement[at] = at
		switch uses := users[in.Dst]; {
		case in.Op.IsControl():
			nextControl = at
		case in.Op.Stores():
			nextStore = at
		case in.Dst == 0 || len(f.ranges[in.Dst].Writes) > 1:
		case in.Op == program.IntConst:
			f.folds[in.Dst] = in.Imm >= 0 && in.Imm <= math.MaxInt32 && !slices.ContainsFunc(uses, func(use int) bool { return !takesLiteral(&f.Code[use]) })
		case len(uses) == 1 && f.isExpression(in) && f.takesExpression(&f.Code[uses[0]], in.Dst):
			to := statement[uses[0]]
			isStale := slices.ContainsFunc(in.Args[:], func(arg program.Reg) bool { return arg != 0 && f.ranges[arg].WrittenIn(at, to) })
			if to <= nextControl && (in.Args[program.Base] == 0 || to <= nextStore) && !isStale && size[to] < mostFolded {
				f.folds[in.Dst], statement[at] = true, to
				size[to]++
			}
		}
	}
}

// operandsOf lists the registers that an instruction's Go reads, once for each time.
func (f *function) operandsOf(in *program.Instr) []program.Reg {
	if f.extremum(in) != "" {
		return in.Args[2:4]
	}
	return slices.DeleteFunc(slices.Clone(in.Args[:]), func(r program.Reg) bool { return r == 0 })
}

// extremum returns "min" or "max" if the instruction chooses that of two integers.
func (f *function) extremum(in *program.Instr) string {
	if in.Op != program.IntSelect || f.Classes[in.Dst] != program.Int {
		return ""
	}
	isSecond := func(r program.Reg) bool {
		constant := f.only(r, program.IntConst)
		return r == in.Args[1] || in.Args[1] == 0 && constant != nil && constant.Imm == in.Imm
	}
	relation := in.Relation
	switch {
	case in.Args[2] == in.Args[0] && isSecond(in.Args[3]):
	case in.Args[3] == in.Args[0] && isSecond(in.Args[2]):
		relation = relation.Not()
	default:
		return ""
	}
	return [program.NotBelow + 1]string{program.Less: "min", program.LessEqual: "min", program.Greater: "max", program.GreaterEqual: "max"}[relation]
}

// takesLiteral reports whether an instruction means the same with an untyped constant for an integer.
func takesLiteral(in *program.Instr) bool {
	return in.Op == program.IntSelect || in.Op == program.IntSub
}

// isExpression reports whether an instruction's Go is one expression, and not a constant one,
// whose arithmetic has other rules.
func (f *function) isExpression(in *program.Instr) bool {
	switch in.Op {
	case program.Arg, program.Local, program.Const, program.Move, program.Select:
		return false
	case program.IntSelect:
		return f.extremum(in) != ""
	case program.Offset:
		return in.Args[1] != 0 && f.bases[in.Dst] != ownBase(in.Dst)
	case program.MinFast, program.MaxFast, program.AtMost, program.AtLeast:
		return !f.isLong(in)
	}
	return true
}

// takesExpression reports whether an instruction's Go names an operand once, and always evaluates it.
func (f *function) takesExpression(in *program.Instr, operand program.Reg) bool {
	switch in.Op {
	case program.MulPairs, program.AddPairs, program.SubPairs:
		return false
	case program.Load:
		return in.Type != program.U8Pair && in.Type != program.I8Pair
	case program.Select:
		return operand == in.Args[0]
	case program.IntSelect, program.MinFast, program.MaxFast, program.AtMost, program.AtLeast:
		return f.isExpression(in)
	}
	return true
}

// define gives r a value, in a statement unless it is folded into its use.
func (f *function) define(r program.Reg, value *jen.Statement) {
	if f.folds[r] {
		f.folded[r] = value
		return
	}
	f.add(jen.Id(f.name(r)).Op(f.assignment(r)).Add(value))
}

// use returns r as an operand.
func (f *function) use(r program.Reg) *jen.Statement {
	if f.folds[r] {
		return jen.Parens(f.folded[r])
	}
	return jen.Id(f.name(r))
}
