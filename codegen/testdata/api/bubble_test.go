//go:build go1.25

package api

import (
	"testing"
	"testing/synctest"
	"time"

	"harness/dense"
)

func TestUnderSynctest(t *testing.T) {
	const rows = 1500 // work for several threads
	want, shared := runDense(t, open(dense.New(dense.WithThreads(1)))(t), rows), open(dense.New())(t)
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			unclosed, err := dense.New()
			ok(t, err)
			for _, m := range []*dense.Model{open(dense.New())(t), unclosed, shared} {
				equal(t, runDense(t, m, rows), want)
				synctest.Wait()
				time.Sleep(time.Second)
			}
		})
		equal(t, runDense(t, shared, rows), want)
	}
}
