package tine

import (
	"context"
	"sync"
)

// A Flusher holds output that outlasts the requests that made it, as an access log does.
type Flusher interface {
	// FlushForExit returns when the output so far has been written, soon after ctx has
	// ended, or when it gives up. It may be called several times, also at once.
	FlushForExit(ctx context.Context)
}

// FlushOnShutdown has f flushed after the server's last request, before Serve or
// Shutdown returns. The server keeps f, which must be comparable, for good; a second
// call with it changes nothing. Without a server it does nothing.
func (ctx *RequestCtx) FlushOnShutdown(f Flusher) {
	if ctx.connection != nil {
		ctx.connection.service.server.flushers.add(f)
	}
}

// A flusherSet is what FlushOnShutdown has been given.
type flusherSet struct{ members sync.Map }

func (s *flusherSet) add(f Flusher) {
	if _, known := s.members.Load(f); !known {
		s.members.Store(f, nil)
	}
}

// flush runs them side by side, so that a stuck one costs the others nothing.
func (s *flusherSet) flush(ctx context.Context) {
	var running sync.WaitGroup
	for f := range s.members.Range {
		running.Go(func() { f.(Flusher).FlushForExit(ctx) })
	}
	running.Wait()
}
