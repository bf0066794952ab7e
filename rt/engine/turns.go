package engine

import "context"

// WithMaxRuns lets at most n runs hold working memory at once. Others wait for their turn,
// until their context ends. 0, the default, is no limit.
func WithMaxRuns(n int) Option { return func(s *settings) { s.maxRuns = n } }

// awaitTurn returns nil once the caller may start a run, which it must follow with endTurn.
func (e *Engine) awaitTurn(ctx context.Context) error {
	if e.turns == nil {
		return nil
	}
	select {
	case e.turns <- struct{}{}: // without asking for the context's channel, which may allocate
		return nil
	default:
	}
	select {
	case e.turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *Engine) endTurn() {
	if e.turns != nil {
		<-e.turns
	}
}
