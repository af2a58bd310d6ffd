package tine_test

import (
	"compress/gzip"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
	"github.com/tinehttp/tine/message"
	"github.com/tinehttp/tine/tinetest"
)

func TestHeadLimit(t *testing.T) {
	sized := func(n int) string { return get("/", "Cookie: a="+strings.Repeat("b", n-len(get("/", "Cookie: a=")))) }
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, echo)
		c := s.dial()
		c.send(sized(6<<10)).expect(200, "/")
		c.send(sized(64<<10)).expect(200, "/")
		c.send(sized(64<<10+1)).expectRefusal(431, "header fields are too large")
		s.dial().send("GET /"+strings.Repeat("a", 2<<20)).expectRefusal(414, "target is too long")

		serve(t, d, &tine.Server{Handler: echo, MaxHeaderBytes: 1 << 20}).dial().send(sized(1<<20)).expect(200, "/")
		serve(t, d, &tine.Server{Handler: echo, MaxHeaderBytes: 100}).dial().send(sized(101)).expectRefusal(431, "too large")
	})
}

func TestBodyLimit(t *testing.T) {
	full := strings.Repeat("b", 4<<20)
	inChunks := func(extra string) string {
		return head("POST", "/", chunked) + strings.Repeat("10000\r\n"+full[:1<<16]+"\r\n", 64) + extra + "0\r\n\r\n"
	}
	onEachDriver(t, func(t *testing.T, d driver) {
		for _, streamed := range []bool{false, true} {
			s := serve(t, d, &tine.Server{Handler: echo, StreamRequestBody: streamed})
			c := s.dial()
			c.send(post("/", full)).expect(200, "/"+full)
			c.send(inChunks("")).expect(200, "/"+full)
			c.send(post("/", full+"b")).expectRefusal(413, "body is too large")
			s.dial().send(inChunks("1\r\nb\r\n")).expectRefusal(413, "body is too large")
		}
	})
}

// Many clients read nothing until they have sent everything.
func TestRefusalSurvivesTheRestOfTheUpload(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		c := serveFunc(t, d, echo).dial().send(head("POST", "/", fmt.Sprint("Content-Length: ", 50<<20)))
		must(io.CopyN(c, zeros{}, 50<<20))
		c.expectRefusal(413, "body is too large")
	})
}

func TestMemoryFollowsTheBytesReceived(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{Handler: echo, MaxHeaderBytes: 16 << 20})
		before := liveHeap()
		for range 50 {
			s.dial().send(head("POST", "/", "Content-Length: 4000000", "Expect: 100-continue")).expect(100, "")
			s.dial().send(get("/")+head("POST", "/", "Content-Length: 4000000")+"a").expect(200, "/")
		}
		if each := (liveHeap() - before) / 100; each > 128<<10 {
			t.Errorf("%d bytes for each upload that has hardly begun", each)
		}
	})
}

func TestFieldLimit(t *testing.T) {
	fields := func(n int) []string { return slices.Repeat([]string{"A: b"}, n) }
	s := serveHTTP2(t, onLoop, &tine.Server{Handler: echo})
	c := s.dial()
	c.send(get("/", fields(999)...)).expect(200, "/")
	c.send(get("/", fields(1000)...)).expectRefusal(431, "too many header fields")
	s.dial().send(head("POST", "/", chunked)+"0\r\n"+strings.Repeat("A: b\r\n", 1001)+"\r\n").expectRefusal(431, "too many")
	p := s.dialHTTP2()
	p.expect(p.open(true, request("GET", "/", slices.Repeat([]string{"a", "b"}, 1000)...)), 431, "too many")
	serve(t, onLoop, &tine.Server{Handler: echo, MaxHeaderFields: -1}).dial().send(get("/", fields(5000)...)).expect(200, "/")
}

func TestFormIsNotDecodedUnasked(t *testing.T) {
	var body strings.Builder
	z := gzip.NewWriter(&body)
	fmt.Fprint(z, "--b\r\nContent-Disposition: form-data; name=x\r\n\r\nvalue\r\n--b--\r\n")
	z.Close()
	request := post("/", body.String(), "Content-Type: multipart/form-data; boundary=b", "Content-Encoding: gzip")
	handler := func(ctx *tine.RequestCtx) {
		_, err := ctx.MultipartForm()
		fmt.Fprintf(ctx, "%q %v", ctx.FormValue("x"), errors.Is(err, message.ErrContentEncodingUnsupported))
	}
	for _, streamed := range []bool{false, true} {
		serve(t, onLoop, &tine.Server{Handler: handler, StreamRequestBody: streamed}).dial().send(request).expect(200, `"" true`)
	}
	serveFunc(t, onLoop, compress.DecodeRequests(handler, 0)).dial().send(request).expect(200, `"value" false`)
}

func TestLoneRequestIsNeverRefusedMemory(t *testing.T) {
	c := serve(t, onLoop, &tine.Server{Handler: echo, MaxBufferedBytes: 1}).dial()
	body := strings.Repeat("b", 1<<20)
	c.send(post("/", body, "Cookie: "+body[:20000])).expect(200, "/"+body)
}

func TestHeadClockStandsWhileTheServerWrites(t *testing.T) {
	const requests, timeout = 10000, time.Second
	answer := strings.Repeat("a", 1000)
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		c := serve(t, d, &tine.Server{ReadHeaderTimeout: timeout, Handler: func(ctx *tine.RequestCtx) { ctx.WriteString(answer) }}).dial()
		go func() { _, _ = io.WriteString(c, strings.Repeat(get("/", "A: "+answer[:333]), requests)) }()
		time.Sleep(2 * timeout)
		for range requests {
			c.expect(200, answer)
		}
	})
}

func TestAdmit(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{
			MaxRequestBodySize: 4,
			Admit: func(ctx *tine.RequestCtx) tine.Admission {
				ctx.SetUserValue("seen", true)
				switch string(ctx.Path()) {
				case "/login":
					ctx.Error("who are you", tine.StatusUnauthorized)
					return tine.Admission{Refuse: true}
				case "/no":
					return tine.Admission{Refuse: true}
				case "/large":
					return tine.Admission{MaxBodySize: 8}
				}
				return tine.Admission{StreamBody: string(ctx.Path()) == "/stream"}
			},
			Handler: func(ctx *tine.RequestCtx) {
				fmt.Fprint(ctx, ctx.UserValue("seen"), ctx.Request.IsBodyStream(), must(io.Copy(io.Discard, ctx.RequestBodyStream())))
			},
		})
		c := s.dial()
		c.send(post("/large", "12345678")).expect(200, "true false 8")
		c.send(post("/stream", "123456789")).expect(200, "true true 9")
		c.send(get("/no")).expect(403, "")
		c.send(post("/no", get("/hidden"))).expect(403, "")
		c.send(head("POST", "/no", "Content-Length: 3")).expect(403, "")
		c.send("abc"+post("/large", "123456789")).expectRefusal(413, "too large")
		s.dial().send(post("/", "12345")).expectRefusal(413, "too large")
		s.dial().send(head("POST", "/login", "Expect: 100-continue", "Content-Length: 1")).expectRefusal(401, "who are you")
	})
}

func TestHandlerLimit(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		s := serve(t, d, &tine.Server{Handler: g.handler, MaxConcurrentHandlers: 2})
		s.dial().send(head("POST", "/", "Content-Length: 1")) // slow, but in no handler
		first, second, c := s.dial().send(get("/wait")), s.dial().send(get("/wait")), s.dial()
		await(t, "a handler", g.entered)
		await(t, "a handler", g.entered)
		for range 10 {
			if c.send(get("/")).expect(503, "too many requests are in progress\n").Header.Get("Retry-After") == "" {
				t.Error("no Retry-After")
			}
		}
		g.open()
		first.expect(200, "/wait")
		second.expect(200, "/wait")
		first.send(get("/again")).expect(200, "/again")
		c.send(get("/")).expect(200, "/")
		if lines := s.log.take(); len(lines) != 1 {
			t.Errorf("logged %q, want one line", lines)
		}
	})
}

// drip sends text a byte at a time, until the connection fails.
func (c *client) drip(text string, pause time.Duration) {
	go func() {
		for i := range len(text) {
			if _, err := io.WriteString(c, text[i:i+1]); err != nil {
				return
			}
			time.Sleep(pause)
		}
	}()
}

func TestReadTimeouts(t *testing.T) {
	const timeout = 300 * time.Millisecond
	endless := strings.Repeat("a", 60000)
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{Handler: echo, ReadHeaderTimeout: 3 * timeout, StallTimeout: timeout, IdleTimeout: 2 * timeout})
		silent := s.dial()
		if d.secure() {
			silent = newClient(t, silent.Conn.(interface{ NetConn() net.Conn }).NetConn())
		}
		dripsHead, dripsBody := s.dial().send("GET /"), s.dial().send(head("POST", "/", "Content-Length: 60000"))
		dripsHead.drip(endless, timeout/10)
		dripsBody.drip(endless, timeout/10)
		stalls := s.dial().send(head("POST", "/", "Content-Length: 2000000") + strings.Repeat("a", 1000000))
		idle, dripsLines := s.dial(), s.dial()
		idle.send(get("/")+"\r\n").expect(200, "/")
		dripsLines.send(get("/")).expect(200, "/")
		dripsLines.drip(strings.Repeat("\n", 60000), timeout/10)

		dripsBody.expectRefusal(408, "body arrived too slowly")
		stalls.expectRefusal(408, "body arrived too slowly")
		dripsHead.expectRefusal(408, "head took too long")
		silent.expectClosed()
		idle.expectClosed()
		if _, err := dripsLines.r.ReadByte(); err == nil || isTimeout(err) {
			t.Errorf("empty lines keep a connection open: %v", err)
		}
	})
}

func TestFloodOfEmptyLinesTimesOut(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		c := serve(t, d, &tine.Server{Handler: echo, IdleTimeout: 50 * time.Millisecond}).dial()
		c.send(get("/")).expect(200, "/")
		var err error
		for lines := strings.Repeat("\n", 1<<16); err == nil; {
			_, err = io.WriteString(c, lines)
		}
		if isTimeout(err) {
			t.Error("the connection stays open")
		}
	})
}

func isTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}

func TestProgressIsNotCut(t *testing.T) {
	const timeout = time.Second
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{ReadHeaderTimeout: timeout, StallTimeout: timeout, IdleTimeout: timeout, Handler: func(ctx *tine.RequestCtx) {
			switch string(ctx.Path()) {
			case "/quiet":
				_ = ctx.Flush()
				fallthrough
			case "/slow":
				_ = ctx.Context()
				time.Sleep(3 * timeout / 2)
				fmt.Fprint(ctx, ctx.Context().Err())
			case "/download":
				ctx.SetBodyStream(zeros{}, 16<<20)
			default:
				fmt.Fprint(ctx, len(ctx.PostBody()))
			}
		}})
		quiet, slow := s.dial().send(get("/quiet")), s.dial().send(get("/slow"))
		upload := s.dial().send(head("POST", "/", "Content-Length: 25000"))
		download := s.dial().send(get("/download")).receiveHead("GET").Body
		for i := range 25 {
			time.Sleep(timeout / 10)
			upload.send(strings.Repeat("a", 1000))
			must(io.CopyN(io.Discard, download, 64<<10)) // far too little for the kernel to wake a writer
			if i == 16 {
				quiet.expect(200, "<nil>")
				slow.expect(200, "<nil>")
				slow.send(get("/")).expect(200, "0") // its idle time began after the handler
			}
		}
		upload.expect(200, "25000")
		if rest := must(io.Copy(io.Discard, download)); rest != 16<<20-25*64<<10 {
			t.Errorf("%d bytes were left of the download", rest)
		}
	})
}

func TestStalledReaderIsCut(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		failed := make(chan error, 1)
		s := serve(t, d, &tine.Server{StallTimeout: 200 * time.Millisecond, Handler: func(ctx *tine.RequestCtx) {
			_ = ctx.Flush()
			_, err := io.Copy(ctx, zeros{})
			failed <- err
		}})
		c := s.dial().send(get("/"))
		if err := await(t, "the write to fail", failed); !isTimeout(err) {
			t.Errorf("the handler got %v", err)
		}
		if _, err := io.Copy(io.Discard, c.receiveHead("GET").Body); err == nil {
			t.Error("the cut response looks whole")
		}
	})
}

func TestStallIsNotChargedToTheNextConnection(t *testing.T) {
	id := testIdentity()
	config := &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(id.certPEM, id.keyPEM))}}
	server := &tine.Server{StallTimeout: 50 * time.Millisecond, Handler: func(ctx *tine.RequestCtx) { ctx.SetBodyStream(zeros{}, -1) }}
	for range 5 {
		for _, request := range []string{get("/"), head("POST", "/", "Expect: 100-continue", "Content-Length: 1")} {
			near, far := tinetest.Pipe()
			served := make(chan error, 1)
			go func() { served <- server.ServeConn(tls.Server(far, config)) }()
			if c := newClient(t, tls.Client(near, id.client)).send(request); request != get("/") {
				c.expect(100, "")
				c.Close()
			}
			_ = await(t, "the connection's end", served)
		}
	}
}

func TestHandlerSetsItsOwnDeadlines(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		failed := make(chan error, 2)
		s := serve(t, d, &tine.Server{StreamRequestBody: true, StallTimeout: -1, Handler: func(ctx *tine.RequestCtx) {
			soon := time.Now().Add(50 * time.Millisecond)
			_, _ = ctx.SetReadDeadline(soon), ctx.SetWriteDeadline(soon)
			_, err := io.ReadAll(ctx.RequestBodyStream())
			failed <- err
			_ = ctx.Flush()
			_, err = io.Copy(ctx, zeros{})
			failed <- err
		}})
		s.dial().send(head("POST", "/", "Content-Length: 1"))
		if err, ok := errors.AsType[*tine.RequestError](await(t, "the read to fail", failed)); !ok || err.Status != 408 {
			t.Errorf("the read got %v", err)
		}
		if err := await(t, "the write to fail", failed); !isTimeout(err) {
			t.Errorf("the write got %v", err)
		}
	})
}
