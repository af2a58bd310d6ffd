package nethttp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tinehttp/tine"
)

// lateReturn is how long a whole response waits for the tine handler that flushed it.
const lateReturn = 5 * time.Millisecond

// ToHTTP returns an http.Handler that calls handler, under the limits of a default
// tine.Server.
func ToHTTP(handler tine.RequestHandler) http.Handler {
	if handler == nil {
		return ServerToHTTP(new(tine.Server))
	}
	return ServerToHTTP(&tine.Server{Handler: func(ctx *tine.RequestCtx) {
		// A body that middleware has replaced comes in chunks, but its length is known by now.
		if head := &ctx.Request.Header; head.ContentLength() == -1 && Request(ctx).ContentLength > 0 {
			head.SetContentLength(len(ctx.PostBody()))
		}
		handler(ctx)
	}})
}

// ServerToHTTP returns an http.Handler that passes each request to server, over a
// connection in memory. So its limits and hooks apply, and flushes, streams,
// cancellation and upgrades work. After server.Shutdown, requests get a 503.
func ServerToHTTP(server *tine.Server) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !hasSamePath(r) {
			redirectOrRefuse(w, r)
			return
		}
		if isAmbiguousQuery(r.URL.RawQuery) {
			http.Error(w, "the query has too many arguments, or repeats one that has a ';' or a stray '%'", http.StatusBadRequest)
			return
		}
		r = findAddedBody(r)
		head, ok := encodeHead(r)
		if !ok {
			http.Error(w, "request line or host holds a line break", http.StatusBadRequest)
			return
		}
		near, far := newPipe()
		rel := &relay{w: w, r: r, control: http.NewResponseController(w), conn: near, upload: newUpload(r)}
		rel.responses = bufio.NewReader(rel)

		var uploading sync.WaitGroup
		served := make(chan error, 1)
		go func() { served <- server.ServeConn(newInnerConn(far, r)) }()
		uploading.Go(func() { rel.upload.send(near, head) })
		whole := false
		end := sync.OnceValue(func() error {
			near.Close()
			rel.upload.stop(rel.control)
			uploading.Wait()
			if whole {
				select {
				case err := <-served:
					return err
				case <-time.After(lateReturn):
					_ = rel.control.Flush() // nothing is left to write
				}
			}
			return <-served
		})
		defer end() //nolint:errcheck // it matters only where there is no response
		// A half-close cancels the tine handler's context, and lets its answer through.
		defer context.AfterFunc(r.Context(), func() { <-rel.upload.headSent; near.closeWrite() })()

		resp, err := rel.awaitResponse()
		if err == nil {
			defer resp.Body.Close()
			err = rel.pass(resp)
		}
		if err == nil {
			whole = rel.passing
			return
		}
		closed := errors.Is(end(), tine.ErrServerClosed)
		status, reason := rel.upload.refusal()
		if closed {
			status = http.StatusServiceUnavailable
			reason = ""
		}
		if resp != nil || status == 0 {
			panic(http.ErrAbortHandler)
		}
		if r.ProtoMajor == 1 { // the body may have been cut off
			w.Header().Set(tine.HeaderConnection, "close")
		}
		http.Error(w, cmp.Or(reason, http.StatusText(status)), status)
	})
}

// Request returns the request that [ToHTTP] was given, for its path values and its
// context, or nil if ctx did not come that way. Its body must not be read.
func Request(ctx *tine.RequestCtx) *http.Request {
	conn := ctx.Conn()
	if hijacked, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = hijacked.NetConn()
	}
	if conn, ok := conn.(interface{ origin() *http.Request }); ok {
		return conn.origin()
	}
	return nil
}
