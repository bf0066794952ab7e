package engine

import (
	"context"
	"sync"
)

// WithMaxRuns lets at most n runs hold working memory at once. Others wait for their turn,
// until their context ends. 0, the default, is no limit.
func WithMaxRuns(n int) Option { return func(s *settings) { s.maxRuns = n } }

// runTurns limits the runs under way. The zero value sets no limit.
type runTurns struct {
	taken chan struct{} // has an element for each run under way
	// A channel that is made in a bubble serves no other, so it is made anew whenever it has no users.
	bubbled bool
	mu      sync.Mutex
	users   int // that have a turn or wait for one; counted only if bubbled
}

// await returns nil once the caller may start a run, which it must follow with end.
func (t *runTurns) await(ctx context.Context) error {
	t.countUsers(1)
	if t.taken == nil {
		return nil
	}
	select {
	case t.taken <- struct{}{}: // without asking for the context's channel, which may allocate
		return nil
	default:
	}
	select {
	case t.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		t.countUsers(-1)
		return ctx.Err()
	}
}

func (t *runTurns) end() {
	if t.taken != nil {
		<-t.taken
		t.countUsers(-1)
	}
}

func (t *runTurns) countUsers(change int) {
	if !t.bubbled {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users == 0 {
		t.taken = make(chan struct{}, cap(t.taken))
	}
	t.users += change
}
