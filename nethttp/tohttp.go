package nethttp

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/tinehttp/tine"
)

// ToHTTP returns an http.Handler that calls handler, under the limits of a default
// tine.Server.
func ToHTTP(handler tine.RequestHandler) http.Handler {
	return ServerToHTTP(&tine.Server{Handler: handler})
}

// ServerToHTTP returns an http.Handler that passes each request to server, over a
// connection in memory. So its limits and hooks apply, and flushes, streams,
// cancellation and upgrades work. After server.Shutdown, requests get a 503.
func ServerToHTTP(server *tine.Server) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		head, ok := encodeHead(r)
		if !ok {
			http.Error(w, "request line or host holds a line break", http.StatusBadRequest)
			return
		}
		near, far := net.Pipe()
		rel := &relay{w: w, r: r, control: http.NewResponseController(w), conn: near, upload: newUpload(r)}
		rel.responses = bufio.NewReader(rel)

		var running sync.WaitGroup
		var served error
		running.Go(func() { served = server.ServeConn(newInnerConn(far, r)) })
		running.Go(func() { rel.upload.send(near, head) })
		end := sync.OnceFunc(func() {
			near.Close()
			rel.upload.stop(rel.control)
			running.Wait()
		})
		defer end()
		defer context.AfterFunc(r.Context(), func() { near.Close() })()

		resp, err := rel.awaitResponse()
		if err == nil {
			defer resp.Body.Close()
			err = rel.pass(resp)
		}
		if err == nil {
			return
		}
		end()
		status := rel.upload.refusal()
		if errors.Is(served, tine.ErrServerClosed) {
			status = http.StatusServiceUnavailable
		}
		if resp != nil || status == 0 {
			panic(http.ErrAbortHandler)
		}
		if r.ProtoMajor == 1 { // the body may have been cut off
			w.Header().Set(tine.HeaderConnection, "close")
		}
		http.Error(w, http.StatusText(status), status)
	})
}

// Request returns the request that [ToHTTP] was given, for its path values and its
// context, or nil if ctx did not come that way. Its body must not be read.
func Request(ctx *tine.RequestCtx) *http.Request {
	if conn, ok := ctx.Conn().(interface{ origin() *http.Request }); ok {
		return conn.origin()
	}
	return nil
}

// An innerConn shows the tine server the addresses of the real connection.
type innerConn struct {
	net.Conn
	r *http.Request
}

// A secureInnerConn shows it the TLS state too.
type secureInnerConn struct{ innerConn }

func newInnerConn(conn net.Conn, r *http.Request) net.Conn {
	if r.TLS != nil {
		return &secureInnerConn{innerConn{conn, r}}
	}
	return &innerConn{conn, r}
}

func (c *innerConn) origin() *http.Request { return c.r }

func (c *innerConn) LocalAddr() net.Addr {
	addr, _ := c.r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return addr
}

func (c *innerConn) RemoteAddr() net.Addr {
	if addr, err := netip.ParseAddrPort(c.r.RemoteAddr); err == nil {
		return net.TCPAddrFromAddrPort(addr)
	}
	if ip, err := netip.ParseAddr(c.r.RemoteAddr); err == nil { // as middleware for proxies leaves it
		return net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0))
	}
	return nil
}

func (c *secureInnerConn) Handshake() error { return nil }

func (c *secureInnerConn) ConnectionState() tls.ConnectionState {
	state := *c.r.TLS
	if state.NegotiatedProtocol == "h2" { // which this connection does not speak
		state.NegotiatedProtocol = "http/1.1"
	}
	return state
}
