package engine

import (
	"context"
	"runtime"
	"time"
)

// While every processor has a goroutine to run, Go switches them only every 10 to 20 ms, and looks
// at the network as seldom; a request needs both several times. A Gosched sees to the first. For the
// second, some processor must find nothing to run, so now and then one caller parks. Another thread
// of the Model wakes it, since a timer would leave the processor idle for a whole millisecond. A lone
// caller does not park: all its workers would wait for it.

const (
	yieldPeriod = 1500 * time.Microsecond // of each caller
	parkPeriod  = 5 * time.Millisecond    // of the Model
	// leastPark lets the processor come to the network. mostPark is for when no other thread is left.
	leastPark, mostPark = 5 * time.Microsecond, time.Millisecond
	// turnPeriod is how long a call computes while others wait to.
	turnPeriod = 20 * time.Millisecond
	// Polls are 100 µs apart at most, but may be far closer, and the clock takes 20 ns to read.
	clockPeriod, mostPollsPerClock = 200 * time.Microsecond, 63
)

var clockEpoch = time.Now()

func readClock() time.Duration { return time.Since(clockEpoch) }

// yieldIfDue lets the rest of the program run, if the Model's callers have kept every processor for long enough.
func (c *caller) yieldIfDue(ctx context.Context) {
	now := readClock()
	if now-c.lastClock < clockPeriod {
		c.pollsPerClock = min(2*c.pollsPerClock+1, mostPollsPerClock)
	} else {
		c.pollsPerClock /= 2
	}
	c.polls, c.lastClock = c.pollsPerClock, now
	if now < c.nextYield || inBubble() {
		return
	}
	e := c.engine
	e.mu.Lock()
	e.progress++
	switch {
	case len(e.waiting) == 0:
		c.turn = 0
	case c.turn == 0:
		c.turn = now + turnPeriod
	case now >= c.turn:
		c.giveWay(ctx)
		now = readClock()
	}
	processors, threads := runtime.GOMAXPROCS(0), e.computing
	if e.pool != nil {
		threads += int(e.pool.awake.Load())
	}
	busy := threads >= processors
	parks := busy && e.running > 1 && threads > 1 && now >= e.nextPark
	if parks {
		e.nextPark = now + parkPeriod
	}
	e.mu.Unlock()
	if parks {
		c.park(now)
	} else if busy {
		runtime.Gosched()
	}
	// Beside goroutines that use up their slices, a run that yielded this often would starve.
	after := readClock()
	c.nextYield = after + max(yieldPeriod, min(after-now, turnPeriod))
}

func (c *caller) park(now time.Duration) {
	e := c.engine
	c.listen()
	select {
	case <-c.wake: // an old signal
	default:
	}
	e.parkedAt.Store(int64(now))
	e.parked.Store(c)
	c.await(nil, mostPark)
	e.parked.CompareAndSwap(c, nil)
}

// wakeParked is for the Model's threads to call often.
func (e *Engine) wakeParked() {
	if c := e.parked.Load(); c != nil && readClock() >= time.Duration(e.parkedAt.Load())+leastPark && e.parked.CompareAndSwap(c, nil) {
		c.signal()
	}
}
