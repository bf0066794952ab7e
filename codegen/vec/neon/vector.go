package neon

import (
	"fmt"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// form is an instruction on vector registers: its encoding with all of them
// zero, and its spelling.
type form struct {
	bits     uint32
	spelling string
}

// The operands of common shapes.
const (
	words2  = " v%[1]d.4s, v%[2]d.4s"
	words3  = words2 + ", v%[3]d.4s"
	oneWord = " v%d.4s, v%d.4s, v%d.s[%d]"
	bytes2  = " v%[1]d.16b, v%[2]d.16b"
	bytes3  = bytes2 + ", v%[3]d.16b"
)

// forms has the operations that are one instruction.
var forms = [program.NumOps]form{
	program.Add:             {0x4e20d400, "fadd" + words3},
	program.Sub:             {0x4ea0d400, "fsub" + words3},
	program.Mul:             {0x6e20dc00, "fmul" + words3},
	program.Div:             {0x6e20fc00, "fdiv" + words3},
	program.Sqrt:            {0x6ea1f800, "fsqrt" + words2},
	program.FMA:             {0x4e20cc00, "fmla" + words3},
	program.FNMA:            {0x4ea0cc00, "fmls" + words3},
	program.Min:             minimum,
	program.MinFast:         minimum,
	program.AtMost:          minimum,
	program.Max:             maximum,
	program.MaxFast:         maximum,
	program.AtLeast:         maximum,
	program.Abs:             {0x4ea0f800, "fabs" + words2},
	program.Neg:             {0x6ea0f800, "fneg" + words2},
	program.Floor:           {0x4e219800, "frintm" + words2},
	program.Ceil:            {0x4ea18800, "frintp" + words2},
	program.Trunc:           {0x4ea19800, "frintz" + words2},
	program.Round:           {0x4e218800, "frintn" + words2},
	program.CmpEqual:        {0x4e20e400, "fcmeq" + words3},
	program.And:             {0x4e201c00, "and" + bytes3},
	program.Or:              {0x4ea01c00, "orr" + bytes3},
	program.Xor:             {0x6e201c00, "eor" + bytes3},
	program.AddI32:          {0x4ea08400, "add" + words3},
	program.SubI32:          {0x6ea08400, "sub" + words3},
	program.MulI32:          {0x4ea09c00, "mul" + words3},
	program.MinI32:          {0x4ea06c00, "smin" + words3},
	program.MaxI32:          {0x4ea06400, "smax" + words3},
	program.EqualI32:        {0x6ea08c00, "cmeq" + words3},
	program.GreaterI32:      {0x4ea03400, "cmgt" + words3},
	program.ShiftLeftBy:     {0x6ea04400, "ushl" + words3},
	program.ToFloat:         {0x4e21d800, "scvtf" + words2},
	program.TruncToInt:      {0x4ea1b800, "fcvtzs" + words2},
	program.RoundToInt:      {0x4e21a800, "fcvtns" + words2},
	program.LookupBytes:     {0x4e000000, "tbl v%[1]d.16b, {v%[2]d.16b}, v%[3]d.16b"},
	program.DotSignedBytes:  {0x4e809400, "sdot v%[1]d.4s, v%[2]d.16b, v%[3]d.16b"},
	program.DotBlocks:       {0x4e80ac00, "usmmla v%[1]d.4s, v%[2]d.16b, v%[3]d.16b"},
	program.DotSignedBlocks: {0x4e80a400, "smmla v%[1]d.4s, v%[2]d.16b, v%[3]d.16b"},
	program.OddBytes:        {0x4f180400, "sshr v%[1]d.8h, v%[2]d.8h, #8"},
	program.AddPairs:        {0x4e608400, "add v%[1]d.8h, v%[2]d.8h, v%[3]d.8h"},
	program.SubPairs:        {0x6e608400, "sub v%[1]d.8h, v%[2]d.8h, v%[3]d.8h"},
}

// reversedForms has those that are one instruction with the operands exchanged.
var reversedForms = [program.NumOps]form{
	program.CmpLess:      {0x6ea0e400, "fcmgt" + words3},
	program.CmpLessEqual: {0x6e20e400, "fcmge" + words3},
	program.AndNot:       {0x4e601c00, "bic" + bytes3},
}

// byElement has the products whose second factor is one lane.
var byElement = [program.NumOps]form{
	program.Mul:            {0x4f809000, "fmul" + oneWord},
	program.FMA:            {0x4f801000, "fmla" + oneWord},
	program.FNMA:           {0x4f805000, "fmls" + oneWord},
	program.DotSignedBytes: {0x4f80e000, "sdot v%d.4s, v%d.16b, v%d.4b[%d]"},
}

var (
	minimum      = form{0x4ea0f400, "fmin" + words3}
	maximum      = form{0x4e20f400, "fmax" + words3}
	copyForm     = form{0x4ea01c00, "mov" + bytes2}
	not          = form{0x6e205800, "mvn" + bytes2}
	negate       = form{0x6ea0b800, "neg" + words2}
	selectBits   = form{0x6e601c00, "bsl" + bytes3}
	insertIf     = form{0x6ea01c00, "bit" + bytes3}
	insertUnless = form{0x6ee01c00, "bif" + bytes3}
	multiplyLow  = form{0x0e60c000, "smull v%[1]d.4s, v%[2]d.4h, v%[3]d.4h"}
	multiplyHigh = form{0x4e60c000, "smull2 v%[1]d.4s, v%[2]d.8h, v%[3]d.8h"}
	addLow       = form{0x0e608000, "smlal v%[1]d.4s, v%[2]d.4h, v%[3]d.4h"}
	addHigh      = form{0x4e608000, "smlal2 v%[1]d.4s, v%[2]d.8h, v%[3]d.8h"}
	addPairs     = form{0x4ea0bc00, "addp" + words3}
	raiseBytes   = form{0x4f185400, "shl v%[1]d.8h, v%[2]d.8h, #8"}
	maxAcross    = form{0x6eb0a800, "umaxv s%[1]d, v%[2]d.4s"}
	zero         = form{0x6f00e400, "movi v%[1]d.2d, #0x0"}
)

func (f *function) encode(form form, d, n, m uint32) {
	f.word(form.bits|m<<16|n<<5|d, form.spelling, d, n, m)
}

func (f *function) copyVec(to, from uint32) {
	if to != from {
		f.encode(copyForm, to, from, from)
	}
}

func needsTemp(in *program.Instr) bool {
	switch in.Op {
	case program.FMA, program.FNMA, program.MulAddHalves, program.DotSignedBytes, program.DotBlocks, program.DotSignedBlocks:
		return in.Dst != in.Args[2]
	case program.MulPairs, program.ShiftRightBy, program.AnyLane, program.Gather, program.MulLow:
		return true
	case program.Store:
		return in.Type != program.F32
	case program.Shuffle:
		_, _, found := findShuffle(in)
		return !found
	}
	return false
}

func (f *function) vector(in *program.Instr) {
	d, a, b, c, temp := f.v(in.Dst), f.v(in.Args[0]), f.v(in.Args[1]), f.v(in.Args[2]), f.v(in.Temp)
	if in.Long && f.longVector(in) {
		return
	}
	switch op, shift := in.Op, uint32(in.Imm); op {
	case program.Const:
		if in.IsSplat() && in.Lane(0) == 0 {
			f.encode(zero, d, 0, 0)
			return
		}
		f.usesPool = true
		f.transfer(load, 16, d, address{poolBase, int64(f.pool.Offset(in.Table))})
	case program.SplatInt:
		from := uint32(f.gp(in.Args[0]))
		f.word(0x4e040c00|from<<5|d, "dup v%d.4s, w%d", d, from)
	case program.Load, program.Broadcast, program.Gather, program.Store, program.StoreLane, program.Prefetch:
		f.memory(in)
	case program.Shuffle:
		f.shuffle(in)
	case program.Mul:
		f.product(in, d)
	case program.FMA, program.FNMA, program.MulAddHalves, program.DotSignedBytes, program.DotBlocks, program.DotSignedBlocks:
		sum := d
		if d != c && (d == a || d == b) {
			sum = temp
		}
		f.copyVec(sum, c)
		f.product(in, sum)
		f.copyVec(d, sum)
	case program.CmpNotEqual:
		f.encode(sized(in, forms[program.CmpEqual]), d, a, b)
		f.encode(not, d, d, 0)
	case program.Select:
		switch d {
		case b:
			f.encode(insertUnless, d, c, a)
		case c:
			f.encode(insertIf, d, b, a)
		default:
			f.copyVec(d, a)
			f.encode(selectBits, d, b, c)
		}
	case program.ShiftLeft:
		f.word(0x4f205400|shift<<16|a<<5|d, "shl"+words2+", #%[3]d", d, a, shift)
	case program.ShiftRight:
		f.word(0x6f000400|(64-shift)<<16|a<<5|d, "ushr"+words2+", #%[3]d", d, a, shift)
	case program.ShiftRightSigned:
		f.word(0x4f000400|(64-shift)<<16|a<<5|d, "sshr"+words2+", #%[3]d", d, a, shift)
	case program.ShiftRightBy:
		f.encode(negate, temp, b, 0)
		f.encode(forms[program.ShiftLeftBy], d, a, temp)
	case program.EvenBytes:
		f.encode(raiseBytes, d, a, 0)
		f.encode(forms[program.OddBytes], d, d, 0)
	case program.MulPairs:
		f.encode(multiplyLow, temp, a, b)
		f.encode(multiplyHigh, d, a, b)
		f.encode(addPairs, d, temp, d)
	default:
		switch {
		case op == program.Or && a == b:
			f.copyVec(d, a)
		case forms[op].bits != 0:
			f.encode(sized(in, forms[op]), d, a, b)
		case reversedForms[op].bits != 0:
			f.encode(sized(in, reversedForms[op]), d, b, a)
		default:
			panic(fmt.Sprintf("neon: no instructions for operation %d", op))
		}
	}
}

func (f *function) product(in *program.Instr, d uint32) {
	a, b := f.v(in.Args[0]), f.v(in.Args[1])
	switch {
	case in.Op == program.MulAddHalves:
		f.encode(addLow, d, a, b)
		f.encode(addHigh, d, a, b)
	case in.Count == 0:
		f.encode(sized(in, forms[in.Op]), d, a, b)
	default:
		form, lane := byElement[in.Op], uint32(in.Count-1)
		f.word(form.bits|lane&1<<21|lane>>1<<11|b<<16|a<<5|d, form.spelling, d, a, b, lane)
	}
}

// multiplyByElement finds the products with a factor that is one lane spread
// out, and has them read that lane: it becomes the second factor, and Count
// becomes one more than its number.
func multiplyByElement(p *program.Program) {
	ranges := program.Ranges(p.Code, len(p.Classes))
	elementUses := make([]int, len(p.Classes))
	for at := range p.Code {
		in := &p.Code[at]
		for i := 1; i >= 0 && in.Count == 0 && !in.Long && byElement[in.Op].bits != 0; i-- {
			factor, r := in.Args[i], &ranges[in.Args[i]]
			def := &p.Code[r.Start]
			switch lane, spreads := spreadLane(def); {
			case len(r.Writes) != 1:
			case spreads && !ranges[def.Args[0]].WrittenIn(r.Start, r.End):
				in.Args[0], in.Args[1], in.Count = in.Args[1-i], def.Args[0], lane+1
			case def.Op == program.Broadcast && !def.Long:
				in.Args[0], in.Args[1], in.Count = in.Args[1-i], factor, 1
				// A plain load takes an offset, which a broadcast does not.
				elementUses[factor]++
				if elementUses[factor] == r.Uses {
					def.Op, def.Count = program.Load, 1
				}
			}
		}
	}
	p.RemoveDead()
}
