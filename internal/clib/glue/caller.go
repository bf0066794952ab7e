package glue

import "runtime"

// Caller is callers.c's struct onnxc_caller: what the library knows of the thread that calls it.
type Caller struct {
	message [2048]byte // the last failure's
	keptFor uintptr    // the model whose outputs are kept, or 0
	memory  uintptr    // the handle of a callerMemory, or 0 until one is needed
}

// callerMemory is the part of a Caller that must lie in Go's heap. Like the Caller, it passes to
// a new thread when its own ends, so there are only as many as there have been threads at once.
type callerMemory struct {
	kept   unfetched
	pinner runtime.Pinner // holds the text of the strings that the thread was last given
}

var callerMemories handles[callerMemory]

func (c *Caller) inHeap() *callerMemory {
	if c.memory == 0 {
		c.memory = callerMemories.add(new(callerMemory))
	}
	memory, _ := callerMemories.get(c.memory) // none is ever removed
	return memory
}

// keep holds the outputs of a model's run in place of any earlier ones.
func (c *Caller) keep(model uintptr, outputs unfetched) {
	if outputs.results == nil && outputs.items == nil {
		model = 0
	}
	if model != 0 || c.keptFor != 0 {
		c.keptFor, c.inHeap().kept = model, outputs
	}
}
