// Package program is what the vector builder records and what its back ends
// read: structured code over virtual registers.
//
// To add an operation: name it here, give it a builder method, and add a row
// or a case to vectest, x86, neon, wasm and portable.
package program

import "encoding/binary"

// Reg names a virtual register. Zero is none.
type Reg int32

// Class says what a register holds.
type Class uint8

// The classes of register.
const (
	Int Class = iota
	Ptr
	Vec
	Long // 64 bits, on a one-lane machine
)

// Type is the form of an element in memory.
type Type uint8

// The element types; package vec documents them.
const (
	F32 Type = iota
	I32
	U8
	I8
	U16
	I16
	F16
	BF16
	Bool
	U8Pair
	I8Pair
	I64
	F64
)

// Size is the number of bytes of memory behind one lane.
func (t Type) Size() int {
	switch t {
	case U8, I8, Bool:
		return 1
	case F32, I32:
		return 4
	case I64, F64:
		return 8
	}
	return 2
}

// Relation compares two integers.
type Relation uint8

// Each relation is next to its negation.
const (
	Equal Relation = iota
	NotEqual
	Less
	GreaterEqual
	Greater
	LessEqual
	Below // unsigned
	NotBelow
)

// Not is the relation that holds when r does not.
func (r Relation) Not() Relation { return r ^ 1 }

// Holds evaluates r.
func (r Relation) Holds(a, b int64) bool {
	var holds bool
	switch r &^ 1 {
	case Equal:
		holds = a == b
	case Less:
		holds = a < b
	case Greater:
		holds = a > b
	default:
		holds = uint64(a) < uint64(b)
	}
	return holds != (r&1 == 1)
}

// Op is an operation. Below, a to d are Args[0] to Args[3]; an integer b that
// is absent stands for Imm; and "the address" is Base + Index*Scale + Offset.
type Op uint8

// The operations.
const (
	Nop Op = iota

	If     // opens a block that runs if a Relation b
	Else   // closes an If's block and opens its alternative
	End    // closes an If or an Else
	Loop   // opens a block that runs at least once, and about Imm times; Table names it
	Repeat // closes a Loop, going round again if a Relation b

	Arg    // parameter number Imm
	Return // ends a function with the value a
	Call   // Callee(a, b, c)
	Move   // a, of any class
	Local  // the address of byte Imm of the local memory
	Offset // pointer a + b*Scale

	IntConst // Imm
	IntAdd
	IntSub
	IntMul
	IntDiv // of a >= 0 by b > 0
	IntAnd
	IntShl
	IntShr    // arithmetic
	IntSelect // c if a Relation b, else d
	IntLoad   // a Type at the address
	IntStore  // a to a Type at the address
	AnyLane   // not zero if a lane of mask a is set

	Const      // Table holds the lanes
	SplatInt   // the low half of integer a in every lane
	Load       // Count elements of Type; the other lanes are zero
	LoadMasked // 32-bit lanes where mask a is set; only if the machine has it
	LoadBits   // elements of Type where integer a has a bit set; only with mask registers
	Broadcast  // 32 bits at the address in every lane
	Gather     // 32 bits at Base + Offset + 4*a, for each lane
	Store      // the first Count lanes of a, as Type
	StoreBits  // the lanes of a where integer b has a bit set, as Type; only with mask registers
	StoreLane  // lane Imm < 4 of a, as 32 bits
	Prefetch
	Shuffle // lane i is lane Table[i] of a followed by b

	Add
	Sub
	Mul
	Div
	Sqrt
	FMA  // a*b + c
	FNMA // c - a*b
	Min  // NaN if either is
	Max
	MinFast // unspecified if either is NaN
	MaxFast
	AtMost  // min(b, a), NaN if b is; a is not NaN
	AtLeast // likewise max(b, a). On x86 a may be NaN, which gives b
	Abs
	Neg
	Floor
	Ceil
	Trunc
	Round
	CmpEqual
	CmpNotEqual
	CmpLess
	CmpLessEqual
	Select // b where mask a is set, else c
	And
	Or
	Xor
	AndNot // b &^ a
	AddI32
	SubI32
	MulI32
	MinI32
	MaxI32
	EqualI32
	GreaterI32
	ShiftLeft // by Imm
	ShiftRight
	ShiftRightSigned
	ShiftLeftBy // by the lanes of b
	ShiftRightBy
	ToFloat
	TruncToInt
	RoundToInt
	MulPairs // a.lo*b.lo + a.hi*b.hi, over signed 16-bit halves
	AddPairs
	SubPairs
	EvenBytes // the low byte of each 16-bit half, sign-extended
	OddBytes  // the high byte

	// These are always Long. The half of a register that they read or write is the first.
	Extend   // the int32 lanes of half of a, as int64
	ToDouble // the float32 lanes of half of a, as float64
	ToSingle // a as float32, in half of the result
	Shorten  // the low 32 bits of a; only on a one-lane machine
	MulLow   // the product of the unsigned low 32 bits of a and b

	// These are only for machines that have them.
	MulBytePairs    // for each 16-bit half, the saturated sum of the products of a's unsigned and b's signed bytes
	DotPairs        // c + MulPairs
	DotBytes        // c + the four products of a's unsigned and b's signed bytes
	DotSignedBytes  // the same with a's bytes signed
	DotBlocks       // c[2i+j] + the eight products of the unsigned bytes of a's half i and the signed ones of b's half j
	DotSignedBlocks // the same with a's bytes signed
	CompareSelect   // c where the comparison Op(Imm) of a and b holds, else d
	LookupBytes     // byte i is the byte of a that byte i of b numbers
	MulAddHalves    // c + a[i]*b[i] + a[Lanes+i]*b[Lanes+i], over signed 16-bit elements

	NumOps
)

// HasEffect reports whether the operation matters without its result.
func (op Op) HasEffect() bool {
	return op.IsControl() || op.Stores() || op == Prefetch || op == Return
}

// IsControl reports whether the operation opens or closes a block.
func (op Op) IsControl() bool { return op >= If && op <= Repeat }

// Stores reports whether the operation writes memory.
func (op Op) Stores() bool {
	return op == Store || op == StoreBits || op == StoreLane || op == IntStore
}

// Commutes reports whether a and b may change places.
func (op Op) Commutes() bool {
	switch op {
	case IntAdd, IntMul, IntAnd, Add, Mul, FMA, FNMA, MinFast, MaxFast, CmpEqual,
		CmpNotEqual, And, Or, Xor, AddI32, MulI32, MinI32, MaxI32, EqualI32, MulPairs, DotPairs, DotSignedBytes:
		return true
	}
	return false
}

// The places in Instr.Args of an address's registers.
const (
	Base  = 4
	Index = 5
)

// AnyIndex in a Shuffle's table marks a lane whose value does not matter.
const AnyIndex = 0xff

// Instr is one instruction. It is comparable.
type Instr struct {
	Op       Op
	Type     Type
	Relation Relation
	Count    uint8
	Scale    uint8
	Long     bool // lanes have 64 bits: the operation is on float64 or int64, whatever its name
	Dst      Reg
	Temp     Reg // a spare vector register, given by the allocator where the back end asks
	Args     [6]Reg
	Offset   int32
	Imm      int64
	Table    string
	Callee   *Program
}

// Lane is lane i of a Const.
func (in *Instr) Lane(i int) uint32 {
	return binary.LittleEndian.Uint32([]byte(in.Table[4*i : 4*i+4]))
}

// IsSplat reports whether all lanes of a Const are the same.
func (in *Instr) IsSplat() bool { return in.Table[4:] == in.Table[:len(in.Table)-4] }

// Program is a kernel, or a function that one-lane kernels share, for one
// machine. A register's first assignment comes before its other mentions, and
// all of those are in that block or in blocks within it.
type Program struct {
	Name, Doc      string
	Lanes          int
	Fused          bool // FMA and FNMA round once
	Pointers, Ints int  // a kernel's parameters
	Vecs           int  // a function's parameters
	LocalBytes     int
	Classes        []Class // by Reg
	Code           []Instr
}

// NewReg adds a register.
func (p *Program) NewReg(class Class) Reg {
	p.Classes = append(p.Classes, class)
	return Reg(len(p.Classes) - 1)
}

// AppendKey appends bytes that are equal only for programs that do the same.
func (p *Program) AppendKey(key []byte) []byte {
	for _, n := range []int{p.Lanes, p.Pointers, p.Ints, p.LocalBytes, len(p.Code)} {
		key = binary.AppendUvarint(key, uint64(n))
	}
	numbers := make([]uint64, len(p.Classes))
	var defined uint64
	for i := range p.Code {
		in := &p.Code[i]
		if in.Dst != 0 && numbers[in.Dst] == 0 {
			defined++
			numbers[in.Dst] = defined
		}
		key = append(key, byte(in.Op), byte(in.Type), byte(in.Relation), in.Count, in.Scale, byte(len(in.Table)))
		if in.Long {
			key[len(key)-1] |= 0x80
		}
		key = binary.AppendUvarint(key, numbers[in.Dst])
		for _, arg := range in.Args {
			key = binary.AppendUvarint(key, numbers[arg])
		}
		key = binary.AppendVarint(binary.AppendVarint(key, int64(in.Offset)), in.Imm)
		key = append(key, in.Table...)
		if in.Callee != nil {
			key = append(append(key, in.Callee.Name...), 0)
		}
	}
	return key
}

// Fold evaluates a binary integer operation.
func (op Op) Fold(a, b int64) int64 {
	switch op {
	case IntAdd:
		return a + b
	case IntSub:
		return a - b
	case IntMul:
		return a * b
	case IntDiv:
		return a / b
	case IntAnd:
		return a & b
	case IntShl:
		return a << uint64(b)
	case IntShr:
		return a >> uint64(b)
	}
	panic("program: not a binary integer operation")
}
