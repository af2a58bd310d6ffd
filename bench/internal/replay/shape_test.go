package replay

import (
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tinehttp/tine/bench/internal/site"
)

func serveHandler(handler http.HandlerFunc) ServeFunc {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server.Serve
}

func TestShapesArriveAsDescribed(t *testing.T) {
	for _, shape := range slices.Concat(Varied, HTTP2) {
		shape.PerConn = 70
		p := Start(serveHandler(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil || string(body) != shape.Body || r.URL.Path != shape.path() || (r.ProtoMajor == 2) != (shape.Streams > 0) {
				t.Errorf("%s: got %s %s with body %q, %v", shape.Name, r.Proto, r.URL, body, err)
			}
			for _, f := range site.HTTP2Fields(shape.Headers) {
				if got := r.Header.Get(f.Name); got != f.Value {
					t.Errorf("%s: got %s %q, want %q", shape.Name, f.Name, got, f.Value)
				}
			}
			_, _ = io.WriteString(w, site.Hello)
		}), shape)
		if err := p.Play(150); err != nil {
			t.Errorf("%s: %v", shape.Name, err)
		}
		p.Stop()
	}
}

func TestHTTP2NoticesABadServer(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"no body": func(http.ResponseWriter, *http.Request) {},
		"a reset": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		p := Start(serveHandler(handler), HTTP2[0])
		if err := p.Play(100); err == nil || !strings.Contains(err.Error(), "got 0 answers") {
			t.Errorf("%s: got error %v, want one about 0 answers", name, err)
		}
		p.Stop()
	}
}

type bytewiseListener struct{ net.Listener }

func (l bytewiseListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return bytewiseConn{c}, err
}

type bytewiseConn struct{ net.Conn }

func (c bytewiseConn) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := c.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func TestHTTP2FollowsFramesThatAreCut(t *testing.T) {
	serve := serveHandler(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, site.Hello) })
	p := Start(func(ln net.Listener) error { return serve(bytewiseListener{ln}) }, HTTP2[0])
	defer p.Stop()
	if err := p.Play(100); err != nil { // stream 33 has an answerMark in its ID
		t.Error(err)
	}
}
