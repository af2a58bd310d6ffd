package fasthttp_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

func TestFieldsCountWhenAHandlerSetsThem(t *testing.T) {
	s := new(fasthttp.Server)
	s.Handler = func(ctx *fasthttp.RequestCtx) {
		s.Name = "late"
		s.NoDefaultDate = true
		s.MaxRequestBodySize = 1
		s.FormValueFunc = func(*fasthttp.RequestCtx, string) []byte { return []byte("own") }
		ctx.Write(ctx.FormValue("k"))
	}
	p := peerOf(t, s)
	if header, _ := p.ask(wireGet, 200, "own"); header.Get("Server") != "late" || header.Get("Date") != "" {
		t.Errorf("got %v", header)
	}
	p.ask(wirePost+"Content-Length: 2\r\n\r\nab", 413, "")
}

func TestKeepHijackedConnsCountsWhenAHandlerSetsIt(t *testing.T) {
	s := new(fasthttp.Server)
	s.Handler = func(ctx *fasthttp.RequestCtx) {
		s.KeepHijackedConns = true
		returned := ctx.Context().Done()
		ctx.HijackSetNoResponse(true)
		ctx.Hijack(func(conn net.Conn) {
			go func() {
				defer conn.Close()
				<-returned
				fmt.Fprintf(conn, "%T", conn.(interface{ UnsafeConn() net.Conn }).UnsafeConn())
			}()
		})
	}
	p := peerOf(t, s)
	fmt.Fprint(p, wireGet+"early")
	if got := p.rest(); got != "*net.TCPConn" {
		t.Errorf("got %q", got)
	}
}

func TestNameIsSentAndSeenWithoutADefault(t *testing.T) {
	s := &fasthttp.Server{Name: "n", NoDefaultServerHeader: true, Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.Error(string(ctx.Response.Header.Server()), 400)
	}}
	if header, _ := peerOf(t, s).ask(wireGet, 400, "n"); header.Get("Server") != "n" {
		t.Errorf("got %v", header)
	}
}

func TestLengthsThatNobodyDeclares(t *testing.T) {
	p := peerOf(t, &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		text := fmt.Sprint(ctx.Request.Header.ContentLength(), " and more")
		ctx.SetBodyStream(io.LimitReader(strings.NewReader(text), 2), -1)
	}})
	for wire, want := range map[string]string{wireGet: "-2", wirePost + "\r\n": "0 "} {
		if header, _ := p.ask(wire, 200, want); header.Get("Content-Length") != "2" {
			t.Errorf("got %v", header)
		}
	}
}

func TestAHandlerFeedsItsStreamWriter(t *testing.T) {
	for _, size := range []int{1, 1 << 20} {
		row := strings.Repeat("r", size)
		handler := func(ctx *fasthttp.RequestCtx) {
			rows := make(chan string)
			defer close(rows)
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				for row := range rows {
					fmt.Fprint(w, row)
					_ = w.Flush() // the client sees what fails
				}
				for range 9 {
					fmt.Fprint(w, row)
				}
			})
			for range 4 {
				rows <- row
			}
		}
		want := strings.Repeat(row, 4+9)
		peerOf(t, &fasthttp.Server{Handler: handler}).ask(wireGet, 200, want)
		var ctx fasthttp.RequestCtx
		handler(&ctx)
		if got, err := io.ReadAll(ctx.Response.BodyStream()); err != nil || string(got) != want {
			t.Errorf("read %d bytes of %d: %v", len(got), len(want), err)
		}
	}
}

func TestAStreamWriterLearnsThatItsBodyIsDropped(t *testing.T) {
	ended := make(chan struct{})
	var resp fasthttp.Response
	resp.SetBodyStreamWriter(func(w *bufio.Writer) {
		defer close(ended)
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<16))
		}
	})
	resp.ResetBody()
	select {
	case <-ended:
	case <-time.After(8 * time.Second):
		t.Error("its writes still wait or succeed")
	}
}

func TestAPanicInAStreamWriterCutsTheResponse(t *testing.T) {
	p := peerOf(t, &fasthttp.Server{Logger: log.New(io.Discard, "", 0), Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
			fmt.Fprint(w, "half")
			_ = w.Flush() // the client sees what fails
			panic("boom")
		})
	}})
	fmt.Fprint(p, wireGet)
	resp, err := http.ReadResponse(p.r, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); string(body) != "half" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestErrorsComeWithFasthttpsText(t *testing.T) {
	p := func() *wirePeer {
		return peerOf(t, &fasthttp.Server{MaxRequestBodySize: 1, ErrorHandler: func(ctx *fasthttp.RequestCtx, err error) {
			ctx.Error(err.Error(), 400)
		}, Handler: func(ctx *fasthttp.RequestCtx) {
			_, err := ctx.FormFile("f")
			ctx.Error(err.Error(), 400)
		}})
	}
	for wire, want := range map[string]string{
		wireGet:                                "request content-type has bad boundary or is not multipart/form-data",
		wirePost + "Content-Length: 2\r\n\r\n": "body size exceeds the given limit",
		"G(T / HTTP/1.1\r\n\r\n":               "unsupported http request method",
		" / HTTP/1.1\r\n\r\n":                  "cannot find http request method",
		"GET  HTTP/1.1\r\n\r\n":                "requesturi cannot be empty",
		"GET /a b HTTP/1.1\r\n\r\n":            "extra whitespace in request line",
		"GET /\r\n\r\n":                        "cannot find whitespace in the first line of request",
	} {
		p().ask(wire, 400, "fasthttp: "+want)
	}
	p().ask(wirePost+"Transfer-Encoding: x\r\n\r\n", 400, `unsupported transfer-encoding: "other than chunked"`)
}

func TestAnEmptyDeclaredBodyIsAStream(t *testing.T) {
	p := peerOf(t, &fasthttp.Server{StreamRequestBody: true, Handler: func(ctx *fasthttp.RequestCtx) {
		fmt.Fprint(ctx, ctx.Request.IsBodyStream(), len(ctx.PostBody()))
	}})
	p.ask(wirePost+"Content-Length: 0\r\n\r\n", 200, "true 0")
	p.ask(wirePost+"\r\n", 200, "false 0")
}

func TestAnEmptyAnswerToHeadTellsOfNoBody(t *testing.T) {
	for _, status := range []int{200, 205} {
		p := peerOf(t, &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) { ctx.SetStatusCode(status) }})
		fmt.Fprint(p, "HEAD / HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n")
		if got := p.rest(); got == "" || strings.Contains(got, "Content-") {
			t.Errorf("got %q", got)
		}
	}
}

func TestCompressingRenewsADeclaredLength(t *testing.T) {
	var ctx fasthttp.RequestCtx
	ctx.Request.Header.Set("Accept-Encoding", "gzip")
	ctx.SetBody(make([]byte, 999))
	ctx.Response.Header.SetContentLength(999)
	fasthttp.CompressHandler(func(*fasthttp.RequestCtx) {})(&ctx)
	if size := len(ctx.Response.Body()); size >= 999 || ctx.Response.Header.ContentLength() != size {
		t.Errorf("%d bytes are declared as %d", size, ctx.Response.Header.ContentLength())
	}
}

// A hookedStream fails, and calls onClose with the cause that it is given.
type hookedStream struct{ onClose func(error) }

func (hookedStream) Read([]byte) (int, error) { return 0, io.ErrNoProgress }

func (s hookedStream) CloseWithError(cause error) error {
	s.onClose(cause)
	return nil
}

func TestAStreamLearnsWhyItIsClosed(t *testing.T) {
	causes := make(chan error, 2)
	peerOf(t, &fasthttp.Server{Logger: log.New(io.Discard, "", 0), Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.SetBodyStream(hookedStream{func(cause error) { causes <- cause }}, -1)
	}}).ask(wireGet, 500, "")
	if cause := <-causes; !errors.Is(cause, io.ErrNoProgress) || len(causes) > 0 {
		t.Errorf("got %v, and %d more", cause, len(causes))
	}
}

func TestClosingAStreamCannotOverwriteTheBodyThatReplacesIt(t *testing.T) {
	resp := new(fasthttp.Response)
	resp.SetBodyStream(hookedStream{func(error) { resp.SetBodyString("old") }}, -1)
	resp.SetBodyString("new")
	if got := string(resp.Body()); got != "new" {
		t.Errorf("got %q", got)
	}
}

func TestAStreamWriterThatComesAfterItsTimeoutIsNotLeftBlocked(t *testing.T) {
	answered, ended := make(chan struct{}), make(chan struct{})
	late := func(ctx *fasthttp.RequestCtx) {
		<-answered
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
			defer close(ended)
			for w.Flush() == nil {
				fmt.Fprint(w, "late")
			}
		})
	}
	peerOf(t, &fasthttp.Server{Handler: fasthttp.TimeoutHandler(late, time.Millisecond, "slow")}).ask(wireGet, 408, "slow")
	close(answered)
	select {
	case <-ended:
	case <-time.After(8 * time.Second):
		t.Error("the writer is still blocked")
	}
}
