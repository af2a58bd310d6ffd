package message

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
)

func TestAControlCharacterIsKeptForHandlersAndNeverWritten(t *testing.T) {
	var req RequestHeader
	var resp ResponseHeader
	req.Set("X-A", "\x01a\r\n\x00b")
	resp.Set("X-A", "\x01a\r\n\x00b")
	if got := string(req.Peek("X-A")); got != "\x01a  \x00b" {
		t.Errorf("Peek: %q", got)
	}
	for _, wire := range []string{req.String(), resp.String(), string(http1.AppendResponseHead(nil, responseHead(&resp), new(fields.Framing)))} {
		if !strings.Contains(wire, "X-A:  a   b\r\n") {
			t.Errorf("written as %q", wire)
		}
	}
}

func TestARequestCookieKeepsItsSpacesAndItsOneLine(t *testing.T) {
	var h RequestHeader
	h.Add("Cookie", "a=1")
	h.Add("Cookie", "b=2")
	if got := h.PeekAll("Cookie"); len(got) != 1 || string(got[0]) != "a=1; b=2" {
		t.Errorf("PeekAll: %q", got)
	}
	h.SetCookie("c", " x ")
	if string(h.Cookie("c")) != " x " {
		t.Errorf("got %q", h.Cookie("c"))
	}
}

func TestAShortStreamedRequestCanBeWrittenTwice(t *testing.T) {
	var req Request
	r := bufio.NewReader(strings.NewReader("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nbody"))
	if err := errors.Join(req.Header.Read(r), req.ContinueReadBodyStream(r, 0)); err != nil || !req.IsBodyStream() {
		t.Fatal("no stream: ", err)
	}
	for range 2 {
		if got := describe(req.Write); !strings.HasSuffix(got, "\r\n\r\nbody") {
			t.Errorf("got %q", got)
		}
	}
}

func TestAStreamedFormIsStillAStream(t *testing.T) {
	const wire = "--b\r\nContent-Disposition: form-data; name=\"k\"\r\n\r\nv\r\n--b--\r\n"
	var req Request
	req.Header.SetMultipartFormBoundary("b")
	req.SetBodyStream(strings.NewReader(wire), -1)
	if _, err := req.MultipartForm(); err != nil || !req.IsBodyStream() || req.Header.ContentLength() != len(wire) {
		t.Fatal(err, req.IsBodyStream(), req.Header.ContentLength())
	}
	if got, err := io.ReadAll(req.BodyStream()); string(got) != wire {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatCompatAsksOfHeaders(t *testing.T) {
	var req RequestHeader
	var resp ResponseHeader
	FasthttpQuirks{}.Adopt(&req, false)
	FasthttpQuirks{}.IgnoreDate(&resp)
	resp.Set("Date", "x")
	if resp.Peek("Date") != nil || req.ContentLength() != -2 {
		t.Errorf("Date %q, length %d", resp.Peek("Date"), req.ContentLength())
	}
	req.SetContentLength(-1)
	req.Set("Trailer", "X-Sum")
	req.Set("X-Sum", "1")
	for name := range req.All() {
		if string(name) == "X-Sum" {
			t.Error("All yields a field of the trailer")
		}
	}
	if err := new(URI).UpdateBytesErr([]byte("http://a b/")); !errors.Is(err, ErrInvalidURI) {
		t.Errorf("a space in a host: %v", err)
	}
}
