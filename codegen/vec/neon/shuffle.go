package neon

import "github.com/onnxc/onnxc/codegen/vec/program"

const doubles3 = " v%[1]d.2d, v%[2]d.2d, v%[3]d.2d"

// shuffles has the instructions that move lanes, with the lanes that each takes.
var shuffles = []struct {
	from [4]byte
	form
}{
	{[4]byte{0, 4, 1, 5}, form{0x4e803800, "zip1" + words3}},
	{[4]byte{2, 6, 3, 7}, form{0x4e807800, "zip2" + words3}},
	{[4]byte{0, 2, 4, 6}, form{0x4e801800, "uzp1" + words3}},
	{[4]byte{1, 3, 5, 7}, form{0x4e805800, "uzp2" + words3}},
	{[4]byte{0, 4, 2, 6}, form{0x4e802800, "trn1" + words3}},
	{[4]byte{1, 5, 3, 7}, form{0x4e806800, "trn2" + words3}},
	{[4]byte{0, 1, 4, 5}, form{0x4ec03800, "zip1" + doubles3}},
	{[4]byte{2, 3, 6, 7}, form{0x4ec07800, "zip2" + doubles3}},
	{[4]byte{1, 2, 3, 4}, form{0x6e002000, "ext" + bytes3 + ", #4"}},
	{[4]byte{2, 3, 4, 5}, form{0x6e004000, "ext" + bytes3 + ", #8"}},
	{[4]byte{3, 4, 5, 6}, form{0x6e006000, "ext" + bytes3 + ", #12"}},
}

var swapNeighbours = form{0x4ea00800, "rev64" + words2}

// spreadLane reports whether the instruction copies one lane to all.
func spreadLane(in *program.Instr) (lane byte, spreads bool) {
	if in.Op != program.Shuffle {
		return 0, false
	}
	lane = in.Table[0]
	return lane, lane < 4 && in.Table[1:] == in.Table[:3]
}

// findShuffle looks for one instruction, perhaps with the sources exchanged.
func findShuffle(in *program.Instr) (_ form, swapped, found bool) {
	wrap := byte(8)
	if in.Args[0] == in.Args[1] {
		wrap = 4
	}
	for _, candidate := range shuffles {
		for _, exchange := range [...]byte{0, 4} {
			found = true
			for i, from := range candidate.from {
				found = found && (in.Table[i] == program.AnyIndex || in.Table[i] == (from^exchange)%wrap)
			}
			if found {
				return candidate.form, exchange != 0, true
			}
		}
	}
	return form{}, false, false
}

func (f *function) shuffle(in *program.Instr) {
	d, a, b := f.v(in.Dst), f.v(in.Args[0]), f.v(in.Args[1])
	lane, spreads := spreadLane(in)
	switch form, swapped, found := findShuffle(in); {
	case swapped:
		f.encode(form, d, b, a)
	case found:
		f.encode(form, d, a, b)
	case spreads:
		f.word(0x4e040400|uint32(lane)<<19|a<<5|d, "dup v%d.4s, v%d.s[%d]", d, a, lane)
	case in.Table == "\x01\x00\x03\x02":
		f.encode(swapNeighbours, d, a, 0)
	default:
		f.insertLanes(in)
	}
}

// insertLanes does any shuffle, a lane at a time.
func (f *function) insertLanes(in *program.Instr) {
	d := f.v(in.Dst)
	sources := [...]uint32{f.v(in.Args[0]), f.v(in.Args[1])}
	result := d
	for i, from := range []byte(in.Table) {
		if from != program.AnyIndex && sources[from/4] == d && int(from%4) < i {
			result = f.v(in.Temp) // That lane may be overwritten before it is read.
		}
	}
	for i, from := range []byte(in.Table) {
		if from == program.AnyIndex {
			continue
		}
		if source, to, lane := sources[from/4], uint32(i), uint32(from%4); source != result || lane != to {
			f.word(0x6e040400|to<<19|lane<<13|source<<5|result, "mov v%d.s[%d], v%d.s[%d]", result, to, source, lane)
		}
	}
	f.copyVec(d, result)
}
