package engine

import "time"

// inBubble reports whether the caller is in a bubble of testing/synctest, whose clock has no
// monotonic reading. That clock stands still while any goroutine runs, and the goroutines, timers
// and channels made there may neither outlive the bubble nor be used outside it. A Model may do both.
func inBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the reading that Round strips
}
