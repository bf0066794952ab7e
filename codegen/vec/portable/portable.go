// Package portable is the vector builder's back end for plain Go, with one
// lane.
//
// An address is a base pointer and an integer offset that meet only in an
// access, so the collector and checkptr never see a pointer out of bounds.
package portable

import (
	_ "embed"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Support is the imports and declarations of a file that the kernels need.
//
//go:embed support.go.txt
var Support string

// Writer translates the kernels of one package.
type Writer struct {
	callees []*program.Program
}

// Body is the statements of the kernel's function.
func (w *Writer) Body(k vec.Kernel) []jen.Code { return w.translate(k.Build(target.Portable)) }

// Functions declares what the bodies so far have called.
func (w *Writer) Functions() []jen.Code {
	var declarations []jen.Code
	for i := 0; i < len(w.callees); i++ { // Translating one may add another.
		p := w.callees[i]
		params := make([]jen.Code, p.Vecs)
		for i := range params {
			params[i] = jen.Id("x" + strconv.Itoa(i))
		}
		declarations = append(declarations, jen.Func().Id(p.Name).Params(jen.List(params...).Float32()).Float32().Block(w.translate(p)...))
	}
	return declarations
}

// function translates one program.
type function struct {
	*program.Program
	writer   *Writer
	ranges   []program.Range
	kinds    []kind
	bases    []string // for each pointer, the expression for its base
	declared []bool
	folds    []bool // by register: its one use computes it
	folded   []*jen.Statement
	counted  map[int]countedLoop // by the place of the Loop
	inClause []bool              // by place: a for clause does the instruction's work
	at       int
	block    []jen.Code
}

func (w *Writer) translate(p *program.Program) []jen.Code {
	f := &function{Program: p, writer: w, ranges: program.Ranges(p.Code, len(p.Classes)), declared: make([]bool, len(p.Classes))}
	f.inferKinds()
	f.inferLongKinds()
	f.inferBases()
	f.findCountedLoops()
	f.findFolds()
	body := f.statements()
	if slices.ContainsFunc(p.Code, func(in program.Instr) bool { return in.Op == program.Local }) {
		body = append([]jen.Code{
			jen.Var().Id("memory").Index(jen.Lit(p.LocalBytes / 8)).Uint64(),
			jen.Id("local").Op(":=").Qual("unsafe", "Pointer").Call(jen.Op("&").Id("memory")),
		}, body...)
	}
	return body
}

// statements translates up to the instruction that closes the current block.
func (f *function) statements() []jen.Code {
	outer := f.block
	f.block = nil
	for ; f.at < len(f.Code); f.at++ {
		in := &f.Code[f.at]
		if f.inClause[f.at] {
			continue
		}
		if in.Op == program.Else || in.Op == program.End || in.Op == program.Repeat {
			break
		}
		switch {
		case in.Op == program.If:
			f.at++
			statement := jen.If(f.condition(in, in.Relation)).Block(f.statements()...)
			if f.Code[f.at].Op == program.Else {
				f.at++
				statement.Else().Block(f.statements()...)
			}
			f.add(statement)
		case in.Op == program.Loop:
			f.add(f.loop())
		case f.startsAtZero(in):
			f.declareZeros()
		case in.Dst != 0 && f.Classes[in.Dst] == program.Ptr:
			f.pointer(in)
		case in.Dst != 0 && f.Classes[in.Dst] == program.Int || in.Op == program.IntStore:
			f.integer(in)
		case f.isLong(in):
			f.longLane(in)
		default:
			f.lane(in)
		}
	}
	inner := f.block
	f.block = outer
	return inner
}

// startsAtZero reports whether an instruction declares a variable of one lane whose bits are zero.
func (f *function) startsAtZero(in *program.Instr) bool {
	if f.Classes[in.Dst] != program.Vec || f.declared[in.Dst] || len(f.ranges[in.Dst].Writes) == 1 {
		return false
	}
	if in.Op == program.Move {
		in = f.only(in.Args[0], program.Const)
	}
	return in != nil && in.Op == program.Const && in.Lane(0) == 0
}

// declareZeros declares such variables together, from here on for as long as they are of one kind.
func (f *function) declareZeros() {
	own := f.kinds[f.Code[f.at].Dst]
	var names []jen.Code
	for ; f.at < len(f.Code) && f.startsAtZero(&f.Code[f.at]) && f.kinds[f.Code[f.at].Dst] == own; f.at++ {
		r := f.Code[f.at].Dst
		names, f.declared[r] = append(names, jen.Id(f.name(r))), true
	}
	f.at--
	f.add(jen.Var().List(names...).Id(own.String()))
}

func (f *function) add(statement jen.Code) { f.block = append(f.block, statement) }

func (f *function) name(r program.Reg) string {
	return [...]string{program.Int: "i", program.Ptr: "o", program.Vec: "v", program.Long: "v"}[f.Classes[r]] + strconv.Itoa(int(r))
}

// only is the instruction that assigns r, if there is one alone and it is an op.
func (f *function) only(r program.Reg, op program.Op) *program.Instr {
	if writes := f.ranges[r].Writes; len(writes) == 1 && f.Code[writes[0]].Op == op {
		return &f.Code[writes[0]]
	}
	return nil
}

// assignment is the operator that gives r its next value.
func (f *function) assignment(r program.Reg) string {
	if f.declared[r] {
		return "="
	}
	f.declared[r] = true
	return ":="
}

func (f *function) paramName(arg *program.Instr) string {
	return assembly.ParamName(f.Program, int(arg.Imm))
}

func call(name string, args ...jen.Code) *jen.Statement { return jen.Id(name).Call(args...) }

func number(n int64) *jen.Statement { return jen.Id(strconv.FormatInt(n, 10)) }
