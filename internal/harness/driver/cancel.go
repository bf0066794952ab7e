package driver

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"
)

// watchedContext notes how long a run goes without asking whether it has ended.
type watchedContext struct {
	context.Context
	mu           sync.Mutex // any thread of the run may ask
	asked, endAt int        // it ends when it is asked for the endAt-th time
	last, ended  time.Time
	longest      time.Duration
}

func (c *watchedContext) lap() {
	now := time.Now()
	c.longest, c.last = max(c.longest, now.Sub(c.last)), now
}

func (c *watchedContext) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lap()
	c.asked++
	if c.asked == c.endAt {
		c.ended = c.last
	}
	if c.asked >= c.endAt {
		return context.Canceled
	}
	return nil
}

// measureCancellation returns the longest stretch of a run without a look at its context, plus
// the time that a run takes to return when it finds, half way, that the context has ended.
// Of a few tries it takes the best, since an interruption only adds.
func measureCancellation(run func(context.Context) error) (time.Duration, error) {
	const tries = 3
	best := time.Duration(math.MaxInt64)
	for range tries {
		whole := &watchedContext{Context: context.Background(), endAt: math.MaxInt, last: time.Now()}
		if err := run(whole); err != nil {
			return 0, err
		}
		whole.lap()
		half := &watchedContext{Context: context.Background(), endAt: whole.asked/2 + 1}
		switch err := run(half); {
		case half.ended.IsZero(): // its threads asked less often this time
			half.ended = time.Now()
		case !errors.Is(err, context.Canceled):
			return 0, errors.Join(errors.New("a cancelled run did not return the context's error"), err)
		}
		best = min(best, whole.longest+time.Since(half.ended))
	}
	return best, nil
}
