package glue

import (
	"sync"
	"sync/atomic"
)

// handles gives Go values numbers that C can hold. No number is used twice, so a stale one is an error.
type handles[T any] struct {
	mu     sync.RWMutex
	values map[uintptr]*T
}

var lastHandle atomic.Uintptr

func (h *handles[T]) add(value *T) uintptr {
	handle := lastHandle.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.values == nil {
		h.values = map[uintptr]*T{}
	}
	h.values[handle] = value
	return handle
}

func (h *handles[T]) get(handle uintptr) (*T, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if value := h.values[handle]; value != nil {
		return value, nil
	}
	return nil, &statusError{Closed, "the handle is NULL, has been destroyed, or is of another kind"}
}

// remove ends a handle and returns its value, or nil.
func (h *handles[T]) remove(handle uintptr) *T {
	h.mu.Lock()
	defer h.mu.Unlock()
	value := h.values[handle]
	delete(h.values, handle)
	return value
}
