package wasm

import (
	"fmt"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

var (
	relations = [...]opcode{
		program.Equal: i64Eq, program.NotEqual: i64Ne, program.Less: i64LtS, program.GreaterEqual: i64GeS,
		program.Greater: i64GtS, program.LessEqual: i64LeS, program.Below: i64LtU, program.NotBelow: i64GeU,
	}
	integerOps = map[program.Op]opcode{
		program.IntAdd: i64Add, program.IntSub: i64Sub, program.IntMul: i64Mul, program.IntDiv: i64DivS,
		program.IntAnd: i64And, program.IntShl: i64Shl, program.IntShr: i64ShrS,
	}
	integerLoads = map[program.Type]opcode{
		program.U8: i64Load8U, program.I8: i64Load8S, program.U16: i64Load16U, program.I16: i64Load16S, program.I32: i64Load32S, program.I64: i64Load,
	}
	integerStores = map[int]opcode{1: i64Store8, 2: i64Store16, 4: i64Store32, 8: i64Store} // by size
)

// scalar encodes control flow and the operations on integers and pointers, leaving any result on the stack.
func (f *function) scalar(in *program.Instr) {
	switch in.Op {
	case program.Nop:
	case program.If:
		f.binary(in, relations[in.Relation])
		f.index(ifThen, noResults)
	case program.Else:
		f.op(orElse)
	case program.End:
		f.op(end)
	case program.Loop:
		f.index(loop, noResults)
	case program.Repeat:
		f.binary(in, relations[in.Relation])
		f.index(branchIf, 0)
		f.op(end)
	case program.Arg:
		load := i64Load
		if f.Classes[in.Dst] == program.Ptr {
			load = i32Load
		}
		f.index(localGet, argumentsLocal)
		f.access(load, 8*int(in.Imm))
	case program.Move:
		f.get(in.Args[0])
	case program.Local:
		f.index(localGet, memoryLocal)
		f.int32(int32(in.Imm))
		f.op(i32Add)
	case program.Offset:
		f.offset(in)
	case program.IntConst:
		f.int64(in.Imm)
	case program.IntSelect:
		f.get(in.Args[2], in.Args[3])
		f.binary(in, relations[in.Relation])
		f.op(choose)
	case program.IntLoad:
		f.access(integerLoads[in.Type], f.address(in))
	case program.IntStore:
		offset := f.address(in)
		f.get(in.Args[0])
		f.access(integerStores[in.Type.Size()], offset)
	case program.AnyLane:
		f.get(in.Args[0])
		f.op(v128AnyTrue, i64ExtendI32U)
	default:
		f.binary(in, lookUp(integerOps, in))
	}
}

func lookUp[V any](table map[program.Op]V, in *program.Instr) V {
	value, ok := table[in.Op]
	if !ok {
		panic(fmt.Sprintf("wasm: operation %d has no instruction", in.Op))
	}
	return value
}

func (f *function) binary(in *program.Instr, op opcode) {
	f.get(in.Args[0])
	if in.Args[1] == 0 {
		f.int64(in.Imm)
	} else {
		f.get(in.Args[1])
	}
	f.op(op)
}

func (f *function) offset(in *program.Instr) {
	f.get(in.Args[0])
	if in.Args[1] == 0 {
		f.int32(int32(in.Imm * int64(in.Scale)))
	} else {
		f.get(in.Args[1])
		f.op(i32WrapI64)
		f.scale(int(in.Scale))
	}
	f.op(i32Add)
}
