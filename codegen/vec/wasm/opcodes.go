package wasm

// The types of values.
const (
	i32       = 0x7f
	i64       = 0x7e
	v128      = 0x7b
	noResults = 0x40 // of a block
)

// opcode is one byte, or a prefix in its high half and a number in its low.
type opcode uint32

// The prefixes.
const (
	saturating opcode = 0xfc << 16
	simd       opcode = 0xfd << 16
)

// The scalar instructions. choose is the specification's select.
const (
	unreachable  opcode = 0x00
	loop         opcode = 0x03
	ifThen       opcode = 0x04
	orElse       opcode = 0x05
	end          opcode = 0x0b
	branchIf     opcode = 0x0d
	callIndirect opcode = 0x11
	choose       opcode = 0x1b
	localGet     opcode = 0x20
	localSet     opcode = 0x21
	localTee     opcode = 0x22

	i32Load    opcode = 0x28
	i64Load    opcode = 0x29
	i64Load8S  opcode = 0x30
	i64Load8U  opcode = 0x31
	i64Load16S opcode = 0x32
	i64Load16U opcode = 0x33
	i64Load32S opcode = 0x34
	i64Store   opcode = 0x37
	i64Store8  opcode = 0x3c
	i64Store16 opcode = 0x3d
	i64Store32 opcode = 0x3e

	i32Const opcode = 0x41
	i64Const opcode = 0x42
	i32Eq    opcode = 0x46
	i64Eq    opcode = 0x51
	i64Ne    opcode = 0x52
	i64LtS   opcode = 0x53
	i64LtU   opcode = 0x54
	i64GtS   opcode = 0x55
	i64LeS   opcode = 0x57
	i64GeS   opcode = 0x59
	i64GeU   opcode = 0x5a

	i32Add          opcode = 0x6a
	i32Shl          opcode = 0x74
	i32ShrU         opcode = 0x76
	i64Add          opcode = 0x7c
	i64Sub          opcode = 0x7d
	i64Mul          opcode = 0x7e
	i64DivS         opcode = 0x7f
	i64And          opcode = 0x83
	i64Shl          opcode = 0x86
	i64ShrS         opcode = 0x87
	i32WrapI64      opcode = 0xa7
	i64ExtendI32U   opcode = 0xad
	f64ConvertI64S  opcode = 0xb9
	i64TruncSatF64S        = saturating | 6
)

// The vector instructions.
const (
	v128Load        = simd
	v128Load8x8S    = simd | 1
	v128Load8x8U    = simd | 2
	v128Load16x4S   = simd | 3
	v128Load16x4U   = simd | 4
	v128Load32Splat = simd | 9
	v128Load64Splat = simd | 10
	v128Store       = simd | 11
	v128Const       = simd | 12

	v128Load8Lane   = simd | 84
	v128Load16Lane  = simd | 85
	v128Load32Lane  = simd | 86
	v128Store8Lane  = simd | 88
	v128Store16Lane = simd | 89
	v128Store32Lane = simd | 90
	v128Store64Lane = simd | 91
	v128Load32Zero  = simd | 92
	v128Load64Zero  = simd | 93

	v128And       = simd | 78
	v128AndNot    = simd | 79
	v128Or        = simd | 80
	v128Xor       = simd | 81
	v128BitSelect = simd | 82
	v128AnyTrue   = simd | 83

	i8x16Shuffle    = simd | 13
	i8x16NarrowS    = simd | 101
	i8x16NarrowU    = simd | 102
	i16x8NarrowS    = simd | 133
	i16x8NarrowU    = simd | 134
	i16x8ExtendLowS = simd | 135
	i16x8ExtendLowU = simd | 137
	i16x8Shl        = simd | 139
	i16x8ShrS       = simd | 140
	i16x8Add        = simd | 142
	i16x8Sub        = simd | 145

	i32x4Splat       = simd | 17
	i32x4ExtractLane = simd | 27
	i32x4ReplaceLane = simd | 28
	i32x4Eq          = simd | 55
	i32x4GtS         = simd | 59
	i32x4ExtendLowS  = simd | 167
	i32x4ExtendLowU  = simd | 169
	i32x4Shl         = simd | 171
	i32x4ShrS        = simd | 172
	i32x4ShrU        = simd | 173
	i32x4Add         = simd | 174
	i32x4Sub         = simd | 177
	i32x4Mul         = simd | 181
	i32x4MinS        = simd | 182
	i32x4MaxS        = simd | 184
	i32x4Dot         = simd | 186
	i32x4TruncSat    = simd | 248

	i64x2ExtractLane = simd | 29
	i64x2ReplaceLane = simd | 30
	i64x2ExtendLowS  = simd | 199
	i64x2Shl         = simd | 203
	i64x2ShrU        = simd | 205
	i64x2Add         = simd | 206
	i64x2Sub         = simd | 209
	i64x2Eq          = simd | 214
	i64x2GtS         = simd | 217
	i64x2ExtMulLowU  = simd | 222

	f32x4Eq      = simd | 65
	f32x4Ne      = simd | 66
	f32x4Lt      = simd | 67
	f32x4Le      = simd | 69
	f32x4Demote  = simd | 94
	f32x4Ceil    = simd | 103
	f32x4Floor   = simd | 104
	f32x4Trunc   = simd | 105
	f32x4Nearest = simd | 106
	f32x4Abs     = simd | 224
	f32x4Neg     = simd | 225
	f32x4Sqrt    = simd | 227
	f32x4Add     = simd | 228
	f32x4Sub     = simd | 229
	f32x4Mul     = simd | 230
	f32x4Div     = simd | 231
	f32x4PMin    = simd | 234
	f32x4PMax    = simd | 235
	f32x4Convert = simd | 250

	f64x2ExtractLane = simd | 33
	f64x2ReplaceLane = simd | 34
	f64x2Eq          = simd | 71
	f64x2Ne          = simd | 72
	f64x2Lt          = simd | 73
	f64x2Le          = simd | 75
	f64x2Promote     = simd | 95
	f64x2Ceil        = simd | 116
	f64x2Floor       = simd | 117
	f64x2Trunc       = simd | 122
	f64x2Nearest     = simd | 148
	f64x2Sqrt        = simd | 239
	f64x2Add         = simd | 240
	f64x2Sub         = simd | 241
	f64x2Mul         = simd | 242
	f64x2Div         = simd | 243
	f64x2PMin        = simd | 246
	f64x2PMax        = simd | 247
)
