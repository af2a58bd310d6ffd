package message

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
)

func TestWriteRequest(t *testing.T) {
	for wire, build := range map[string]func(*Request){
		"GET /a%2Fb?x=1 HTTP/1.1|Host: a.test|Authorization: Basic dTpw||": func(r *Request) {
			r.SetRequestURI("http://u:p@A.test/a%2Fb?x=1#h")
		},
		"GET /x HTTP/1.1|Host: own||": func(r *Request) {
			r.SetRequestURI("http://a/x")
			r.URI()
			r.Header.SetHost("own")
			r.UseHostHeader = true
		},
		"POST / HTTP/1.1|Host: h|Content-Type: application/x-www-form-urlencoded|Content-Length: 5||a=b+c": func(r *Request) {
			r.Header.SetMethod("POST")
			r.SetHost("h")
			r.PostArgs().Set("a", "b c")
		},
		"PUT / HTTP/1.1|Host: h|Content-Length: 0|Connection: close||": func(r *Request) {
			r.Header.SetMethod("PUT")
			r.Header.SetHost("h")
			r.Header.SetContentLength(9)
			r.SetConnectionClose()
		},
		"OPTIONS * HTTP/1.1|Host: h|Transfer-Encoding: chunked||2|ab|0||": func(r *Request) {
			r.Header.SetMethod("OPTIONS")
			r.SetRequestURI("*")
			r.SetHost("h")
			r.Header.SetNoDefaultContentType(true)
			r.SetBodyStream(streamOf("ab"), -1)
		},
		"GET / HTTP/1.1|Content-Length: 01|Host: h||x": func(r *Request) {
			r.Header.DisableSpecialHeader()
			r.Header.Set("content-length", "01")
			r.Header.Set("host", "h")
			r.SetBodyString("x")
		},
		errNoHost.Error():     func(*Request) {},
		ErrInvalidURI.Error(): func(r *Request) { r.SetRequestURI("http://a b/") },
	} {
		var req Request
		build(&req)
		wantText(t, "request", strings.ReplaceAll(describe(req.Write), "\r\n", "|"), wire)
	}
}

func TestWriteResponse(t *testing.T) {
	for wire, build := range map[string]func(*Response){
		"HTTP/1.1 200 OK|Date: D|Content-Length: 0||":  func(*Response) {},
		"HTTP/1.1 204 No Content|Date: D||":            func(r *Response) { r.SetStatusCode(204); r.SetBodyStream(streamOf("x"), 1) },
		"HTTP/1.1 200 OK|Date: D|Content-Length: 2||":  func(r *Response) { r.SkipBody = true; r.SetBodyString("ab") },
		"HTTP/1.1 200 OK|Date: D|Content-Length: 9||":  func(r *Response) { r.SkipBody = true; r.Header.SetContentLength(9) },
		"HTTP/1.0 200 OK|Date: D|Connection: close||x": func(r *Response) { r.Header.SetProtocol([]byte("HTTP/1.0")); r.SetBodyStream(streamOf("x"), -1) },
		errStreamTooShort.Error():                      func(r *Response) { r.SetBodyStream(streamOf("x"), 2) },
		errStreamTooLong.Error():                       func(r *Response) { r.SetBodyStream(streamOf("xyz"), 2) },
	} {
		var resp Response
		resp.Header.Set("Date", "D")
		resp.Header.SetNoDefaultContentType(true)
		build(&resp)
		wantText(t, "response", strings.ReplaceAll(describe(resp.Write), "\r\n", "|"), wire)
		want(t, "stream left open", resp.IsBodyStream(), false)
	}
}

func TestFailedWriteClosesStream(t *testing.T) {
	var req Request
	stream := streamOf("")
	req.SetBodyStream(stream, 0)
	_, err := req.WriteTo(io.Discard)
	wantErr(t, "no host", err, errNoHost)
	want(t, "closes", stream.closed, 1)
}

func TestReadResponse(t *testing.T) {
	for _, test := range []struct {
		wire, body, rest string
		length           int
		skipBody         bool
	}{
		{"HTTP/1.1 100 Continue\r\nX-Early: 1\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nabnext", "ab", "next", 2, false},
		{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\nnext", "ab", "next", -1, false},
		{"HTTP/1.0 200 OK\r\n\r\nall of it", "all of it", "", 9, false},
		{"HTTP/1.1 304 Not Modified\r\nContent-Length: 7\r\n\r\nnext", "", "next", 7, false},
		{"HTTP/1.1 101 Switching Protocols\r\n\r\nnext", "", "next", 0, false},
		{"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nnext", "", "next", 7, true},
	} {
		for _, streamed := range []bool{false, true} {
			resp := Response{SkipBody: test.skipBody, StreamBody: streamed}
			r := reader(test.wire)
			must(t, resp.Read(r))
			if !streamed {
				want(t, test.wire+" length", resp.Header.ContentLength(), test.length)
			}
			wantText(t, test.wire, resp.Body(), test.body)
			wantText(t, "field of an interim response", resp.Header.Peek("X-Early"), "")
			rest, _ := io.ReadAll(r)
			wantText(t, test.wire+" rest", rest, test.rest)
		}
	}
}

func TestReadErrors(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\n"
	for wire, cause := range map[string]error{
		"":                                 io.EOF,
		head:                               io.ErrUnexpectedEOF,
		"HTTP/1.1 100 Continue\r\n\r\n":    io.ErrUnexpectedEOF,
		head + "Content-Length: 2\r\n\r\n": io.ErrUnexpectedEOF,
		head + "Content-Length: 9\r\n\r\n": ErrBodyTooLarge,
		head + "\r\n123456789":             ErrBodyTooLarge,
		head + "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n":         io.ErrUnexpectedEOF,
		head + "Transfer-Encoding: chunked\r\n\r\n9\r\n123456789\r\n": ErrBodyTooLarge,
		strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", 40):        errManyInterim,
	} {
		var resp Response
		wantErr(t, wire, resp.ReadLimitBody(reader(wire), 8), cause)
		wantText(t, "body after an error", resp.Body(), "")
	}
	var resp Response
	wantErr(t, "default limit", resp.Read(reader(head+"Content-Length: 1000000000\r\n\r\n")), ErrBodyTooLarge)
	if size := allocatedBytes(func() { _ = resp.Read(reader(head + "Content-Length: 60000000\r\n\r\nx")) }); size > 1<<20 {
		t.Errorf("a declared length cost %d bytes", size)
	}
}

func TestContinue(t *testing.T) {
	for _, readBody := range []func(*Request, *bufio.Reader, int, ...bool) error{(*Request).ContinueReadBody, (*Request).ContinueReadBodyStream} {
		var req Request
		r := reader("POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-Continue\r\nContent-Length: 2\r\n\r\nab")
		must(t, req.Read(r))
		want(t, "MayContinue", req.MayContinue(), true)
		want(t, "bytes left", r.Buffered(), 2)
		must(t, readBody(&req, r, 0))
		wantText(t, "body", req.Body(), "ab")
	}
}

// What Write produces means the same to Read, through any buffer, and to net/http.
func TestRequestRoundTrip(t *testing.T) {
	rng := seeded()
	for range 300 {
		var req, copied, back Request
		content := randomText(rng, 9, "0\r\n\r\n", "x", strings.Repeat("y", 3000))
		value := "v" + randomText(rng, 40, "w", " w")
		req.Header.SetMethod("POST")
		req.SetRequestURI("http://h/p")
		req.URI().QueryArgs().Set("q", value)
		req.Header.Set("X-A", value)
		trailer := randomText(rng, 1, "sum")
		if trailer != "" {
			must(t, req.Header.SetTrailer("X-Sum"))
			req.Header.Set("X-Sum", trailer)
		}
		req.SetBodyString(content)
		req.CopyTo(&copied)
		req.Reset()
		if rng.IntN(2) == 0 {
			copied.SetBodyStream(iotest.HalfReader(strings.NewReader(content)), -1)
		}
		var wire bytes.Buffer
		n, err := copied.WriteTo(&wire)
		must(t, err)
		want(t, "count", int(n), wire.Len())

		source := io.Reader(strings.NewReader(wire.String() + wire.String()))
		if rng.IntN(2) == 0 {
			source = iotest.OneByteReader(source)
		}
		r := bufio.NewReaderSize(source, 16+rng.IntN(200))
		expected := value + value + content + trailer
		for range 2 {
			must(t, back.Read(r))
			wantText(t, "read back", string(back.FormValue("q"))+string(back.Header.Peek("X-A"))+string(back.Body())+
				string(back.Header.PeekTrailer("X-Sum")), expected)
		}
		wantErr(t, "at the end", back.Read(r), io.EOF)

		standard, err := http.ReadRequest(bufio.NewReader(&wire))
		must(t, err)
		body, err := io.ReadAll(standard.Body)
		must(t, err)
		wantText(t, "read by net/http", standard.FormValue("q")+standard.Header.Get("X-A")+string(body)+standard.Trailer.Get("X-Sum"), expected)
	}
}
