package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// progress shows the present stage of long work on one line of a terminal, and is silent elsewhere.
type progress struct {
	out   io.Writer
	start time.Time

	mu    sync.Mutex
	stage string
	shown bool
	timer *time.Timer
}

const progressPeriod = 500 * time.Millisecond

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, start: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.timer = time.AfterFunc(progressPeriod, p.draw)
	}
	return p
}

func (p *progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	if p.stage != "" {
		_, _ = fmt.Fprintf(p.out, "\r\x1b[K%s (%.0f s)", p.stage, time.Since(p.start).Seconds())
		p.shown = true
	}
	p.timer.Reset(progressPeriod)
}

// set names the stage. An empty name clears the line, so that something else can be printed.
func (p *progress) set(stage string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage = stage
	if stage == "" && p.shown {
		_, _ = fmt.Fprint(p.out, "\r\x1b[K")
		p.shown = false
	}
}

func (p *progress) stop() {
	p.set("")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = nil
}
