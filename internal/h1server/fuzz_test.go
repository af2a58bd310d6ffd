package h1server_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

// Handlers see the requests that net/http finds in a stream, however it is cut and whether
// or not they read the bodies, and each request gets one response, in order.
func FuzzServerSeesTheRequestsOfNetHTTP(f *testing.F) {
	for i, wire := range []string{
		st.Post("/a", st.Get("/hidden")),
		st.Head("PUT", "/a?b", st.Chunked, "Expect: 100-continue") + "2;x=y\r\nab\r\n0\r\nSum: 1\r\n\r\n",
		st.Head("HEAD", "http://other/a", "Content-Length: 1") + "a\r\n",
		st.Head("POST", "https://other/a", "Content-Length: 1") + "a",
		"GET / HTTP/1.0\nConnection: keep-alive\n\n",
		st.Post("/", "0\r\n\r\n", st.Chunked),
	} {
		f.Add(wire+st.Get("/next"), uint8(255), false)
		f.Add(wire+st.Get("/next"), uint8(i), true)
	}
	f.Fuzz(func(t *testing.T, wire string, piece uint8, ignoreBodies bool) {
		type seen struct {
			method, target, body string
			bodyRead             bool
		}
		var handled []seen
		answer := func(ctx *tine.RequestCtx, readBody bool) {
			request := seen{method: string(ctx.Method()), target: string(ctx.Request.Header.RequestURI()), bodyRead: readBody}
			if readBody {
				request.body = string(ctx.PostBody())
			}
			handled = append(handled, request)
			ctx.SetStatusCode(tine.StatusTeapot) // a 200 would turn CONNECT into a tunnel
			ctx.Response.Header.Set("Target", request.target)
			ctx.WriteString("HTTP/1.1 200 OK\r\n\r\n")
		}
		server := &tine.Server{StreamRequestBody: ignoreBodies, Handler: func(ctx *tine.RequestCtx) { answer(ctx, !ignoreBodies) }}
		server.ErrorHandler = func(ctx *tine.RequestCtx, _ error) {
			if ctx.Response.StatusCode() == tine.StatusMisdirectedRequest { // the one refusal here that keeps the connection
				answer(ctx, false)
			}
		}
		output := serveInput(server, pieceReader{strings.NewReader(wire), 1 + int(piece)*int(piece)})
		for i, ours := range handled {
			if resp, err := nextFinal(output, ours.method); err != nil || resp.Header.Get("Target") != ours.target {
				t.Fatalf("%q: response %d is %+v, %v", wire, i, resp.Response, err)
			}
		}
		if resp, err := nextFinal(output, http.MethodHead); err == nil && (resp.StatusCode < 400 || !resp.Close) {
			t.Fatalf("%q: a response to no request: %+v", wire, resp.Response)
		}

		rest := wire
		for i, ours := range handled {
			input := bufio.NewReader(strings.NewReader(strings.TrimLeft(rest, "\r\n")))
			if _, err := input.Peek(1); err != nil {
				t.Fatalf("%q: the handler saw %#v after the last request", wire, ours)
			}
			req, err := http.ReadRequest(input)
			if err != nil {
				return
			}
			body, err := io.ReadAll(req.Body)
			if !ours.bodyRead {
				body = nil
			}
			if err != nil {
				return
			}
			if theirs := (seen{req.Method, req.RequestURI, string(body), ours.bodyRead}); ours != theirs {
				t.Fatalf("%q: request %d is %#v, and for net/http %#v", wire, i, ours, theirs)
			}
			rest = string(st.Must(io.ReadAll(input)))
		}
	})
}
