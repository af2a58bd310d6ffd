package tine_test

import (
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/worker"
)

// This test is not parallel, because a worker's drain is the whole process's.
func TestReplacedWorkerWaitsForSlowHTTP2Clients(t *testing.T) {
	for _, d := range []driver{onLoop, wrapped} {
		t.Run(string(d), func(t *testing.T) {
			steps := worker.PrepareDrain()
			defer steps.End()
			s := serveHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) { ctx.WriteString("ok") }})
			used, unused, mute := s.dialHTTP2(), s.dialHTTP2(), s.dialHTTP2()
			used.expect(used.get("/"), 200, "ok")
			unused.sync()
			mute.sync()

			steps.Begin()
			ended := make(chan error, 1)
			go func() { ended <- s.shutdown() }()
			time.Sleep(1300 * time.Millisecond) // longer than a stop waits for either
			for _, p := range []*peer{used, unused} {
				p.expect(p.get("/"), 200, "ok")
			}

			steps.CloseIdle()
			for _, p := range []*peer{used, unused, mute} {
				p.expectEnd(http2.ErrCodeNo)
			}
			if err := await(t, "Shutdown", ended); err != nil {
				t.Error(err)
			}
		})
	}
}
