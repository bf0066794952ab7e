// Package target says what a processor is, as far as choosing and writing kernels goes.
package target

// Family is an instruction set with a back end of its own.
type Family uint8

// The families.
const (
	PlainGo Family = iota
	X86
	Arm
	WebAssembly
)

// Machine is a tier: the processors that run one version of a kernel.
type Machine struct {
	Name      string // as a generated package's Backend reports it
	Family    Family
	Lanes     int  // of 32 bits in a vector: a power of two up to MaxLanes
	Registers int  // vectors that can be live without spilling
	Masks     bool // has mask registers, so that part of a vector costs no more than all of it
	Dots      bool // adds the products of four bytes to a lane in one instruction
	Blocks    bool // multiplies two rows of eight bytes by two columns in one

	// Pace is the time that a typical kernel takes, where AVX2 takes UsualPace. Kernels estimate
	// their cycles for AVX2, and a run scales them by this to size its calls and choose its threads.
	Pace int
	Core
}

// Core describes a processor that is typical of a tier.
type Core struct {
	MultiplyLatency    int // cycles from one multiply-add to the next on the same sum
	MultipliesPerCycle int // of vectors
	LoadsPerCycle      int
	SecondCacheBytes   int // the smallest that is common
	// VectorTraffic is the cycles that a vector from that cache takes from the multiplies.
	VectorTraffic float64
}

const (
	// MaxLanes is a multiple of every machine's lanes.
	MaxLanes = 16
	// PanelColumns is how many columns of packed weights lie together, for all machines.
	PanelColumns = MaxLanes
	// CacheLine is in bytes.
	CacheLine = 64
	// UsualPace is the Pace of AVX2.
	UsualPace = 8
)

var (
	zen3       = Core{MultiplyLatency: 4, MultipliesPerCycle: 2, LoadsPerCycle: 2, SecondCacheBytes: 512 << 10, VectorTraffic: 0.12}
	zen5       = Core{MultiplyLatency: 4, MultipliesPerCycle: 2, LoadsPerCycle: 2, SecondCacheBytes: 1 << 20, VectorTraffic: 0.02}
	neoverseV2 = Core{MultiplyLatency: 4, MultipliesPerCycle: 4, LoadsPerCycle: 3, SecondCacheBytes: 1 << 20, VectorTraffic: 0.02}
)

// The machines.
var (
	Portable   = Machine{Name: "purego", Family: PlainGo, Lanes: 1, Registers: 14, Pace: 64, Core: zen3}
	AVX2       = Machine{Name: "avx2", Family: X86, Lanes: 8, Registers: 16, Pace: UsualPace, Core: zen3}
	AVX2VNNI   = AVX2.withDots("avx2+vnni")
	AVX512     = Machine{Name: "avx512", Family: X86, Lanes: 16, Registers: 32, Masks: true, Pace: 5, Core: zen5}
	AVX512VNNI = AVX512.withDots("avx512+vnni")
	NEON       = Machine{Name: "neon", Family: Arm, Lanes: 4, Registers: 32, Pace: 10, Core: neoverseV2}
	NEONDot    = NEON.withDots("neon+dot")
	NEONI8MM   = NEONDot.withBlocks("neon+i8mm")
)

// Lead is the machine that settles what all share: the layout of weights, and the number of shares
// in a launch. Portable code follows its blocks too.
var Lead = AVX2

// Machines lists every tier, those of a family from the slowest to the fastest. A generated
// package knows its tier by the index.
var Machines = []Machine{Portable, AVX2, AVX2VNNI, AVX512, AVX512VNNI, NEON, NEONDot, NEONI8MM}

func (m Machine) withDots(name string) Machine {
	m.Name, m.Dots = name, true
	return m
}

func (m Machine) withBlocks(name string) Machine {
	m.Name, m.Blocks = name, true
	return m
}

// Tier returns the machine's index in All.
func (m Machine) Tier() int {
	for i, known := range All {
		if known.Name == m.Name {
			return i
		}
	}
	panic("target: there is no machine " + m.Name)
}

// SumsInFlight is how many independent sums keep the multipliers busy.
func (m Machine) SumsInFlight() int { return m.MultiplyLatency * m.MultipliesPerCycle }
