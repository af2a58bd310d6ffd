package tine

import "github.com/tinehttp/tine/internal/worker"

// A Flusher holds output that outlasts the requests that made it, as an access log does.
// It has one method:
//
//	FlushForExit(ctx context.Context)
//
// That returns when the output so far has been written, soon after ctx has ended, or when
// it gives up. It may be called several times, also at once.
type Flusher = worker.Flusher

// FlushOnShutdown has f flushed after the server's last request, before Serve or
// Shutdown returns. The server keeps f, which must be comparable, for good; a second
// call with it changes nothing. Without a server it does nothing.
func (ctx *RequestCtx) FlushOnShutdown(f Flusher) {
	svc := ctx.service
	if svc == nil {
		return
	}
	if svc.server.flushers.Add(f) && svc.worker != nil {
		svc.worker.Flushers.Add(f) // nothing shuts down a server that runs inside another
	}
}
