package engine

import "unsafe"

// These are stand-ins, fit for tests, for the declarations that each package makes for its model.

// The extents of a Frame: the most that any graph of the package needs.
const (
	InputCount   = 4
	OutputCount  = 4
	SymbolCount  = 4
	SlotCount    = 4
	SegmentCount = 1
	StateCount   = 1
	ShapeInts    = 64
	OperandCount = 4
	ExtentCount  = 4
)

// Sizes has a field for each size that is known only at run time.
type Sizes struct{}

// Instrumented makes every run start on poisoned memory from TestAllocator.
const Instrumented = false

// TestAllocator supplies the memory of an instrumented package. It need only align a block
// to the greatest power of two, up to 64, that divides its size.
var TestAllocator func(bytes int) unsafe.Pointer
