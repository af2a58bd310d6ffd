package fasthttp_test

import (
	"bufio"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

func TestNextRequestKeepsTheConnectionAndRenewsTheRest(t *testing.T) {
	var ctx, other fasthttp.RequestCtx
	ctx.Init2(nil, nil, false)
	other.Init2(nil, nil, false)
	id, opened, addr := ctx.ConnID(), ctx.ConnTime(), ctx.RemoteAddr().String()
	if id == other.ConnID() {
		t.Errorf("two connections have the ID %d", id)
	}
	for number := uint64(1); number <= 2; number++ {
		ctx.SetRemoteAddr(&net.TCPAddr{Port: 1})
		ctx.HijackSetNoResponse(true)
		if !ctx.HijackNoResponse() {
			t.Error("HijackNoResponse does not show what was set")
		}
		ctx.NextRequest()
		if ctx.ConnID() != id || !ctx.ConnTime().Equal(opened) || ctx.Time().Before(opened) || ctx.ConnRequestNum() != number {
			t.Errorf("request %d is %s, of a connection from %v", number, &ctx, ctx.ConnTime())
		}
		if ctx.HijackNoResponse() || ctx.RemoteAddr().String() != addr {
			t.Error("what the last handler set has stayed")
		}
	}
}

func TestCompletionCallbackRunsOnceWhenTheBodyIsFree(t *testing.T) {
	calls := make(chan string, 8)
	p := peerOf(t, &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		path, body := string(ctx.Path()), []byte("lent")
		ctx.Response.SetBodyRaw(body)
		ctx.Response.SetCompletionCallback(func() {
			clear(body)
			calls <- path
		})
		ctx.Response.CopyTo(new(fasthttp.Response))
		switch path {
		case "/error":
			ctx.Error("no", 400)
		case "/removed":
			ctx.Response.SetCompletionCallback(nil)
		case "/hijack":
			ctx.Hijack(func(net.Conn) { calls <- "hijacker" })
		}
	}})
	p.ask(wireGet, 200, "lent")
	p.ask("GET /error HTTP/1.1\r\nHost: h\r\n\r\n", 400, "no")
	p.ask("GET /removed HTTP/1.1\r\nHost: h\r\n\r\n", 200, "lent")
	p.ask("GET /hijack HTTP/1.1\r\nHost: h\r\n\r\n", 200, "lent")
	for _, want := range []string{"/", "/error", "hijacker", "/hijack"} {
		if got := <-calls; got != want {
			t.Fatalf("got a call for %s, want one for %s", got, want)
		}
	}
}

func TestStreamBodyIfChoosesBetweenAStreamAndMemory(t *testing.T) {
	s := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) { ctx.SetBody(ctx.Path()) }}
	addr := startServer(t, s, s.Serve)
	client := &fasthttp.HostClient{Addr: addr, StreamResponseBody: true, MaxResponseBodySize: 4}
	defer client.CloseIdleConnections()
	for _, c := range []struct {
		method, path   string
		asked, streams bool
		err            error
	}{
		{"GET", "/a", true, false, nil},
		{"GET", "/over", true, false, fasthttp.ErrBodyTooLarge},
		{"GET", "/streamed", true, true, nil},
		{"HEAD", "/streamed", false, false, nil},
	} {
		var req fasthttp.Request
		req.Header.SetMethod(c.method)
		req.SetRequestURI("http://" + addr + c.path)
		asked := false
		resp := fasthttp.Response{StreamBodyIf: func(h *fasthttp.ResponseHeader) bool {
			asked = true
			return h.ContentLength() > 5
		}}
		if err := client.Do(&req, &resp); !errors.Is(err, c.err) || asked != c.asked || resp.IsBodyStream() != c.streams {
			t.Errorf("%+v: got %v, asked %t, stream %t", c, err, asked, resp.IsBodyStream())
		}
		resp.Reset()
		if resp.StreamBodyIf != nil {
			t.Error("Reset keeps StreamBodyIf")
		}
	}
	for _, streams := range []bool{false, true} {
		resp := fasthttp.Response{StreamBody: true, StreamBodyIf: func(*fasthttp.ResponseHeader) bool { return streams }}
		err := resp.Read(bufio.NewReader(strings.NewReader("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")))
		if err != nil || resp.IsBodyStream() != streams || string(resp.Body()) != "ok" {
			t.Errorf("Read, told %t: %v", streams, err)
		}
	}
}
