package fasthttp

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/tinetest"
)

func TestZeroValuesHaveTheQuirks(t *testing.T) {
	var ctx RequestCtx
	var cookie Cookie
	h := &ctx.Response.Header
	ctx.Request.SetRequestURI("http://a.test/b")
	h.Set("X-Id", "1")
	ctx.NotFound()
	ctx.Redirect("/c", StatusMultipleChoices)
	h.Set(HeaderSetCookie, "a=1")
	h.Set(HeaderSetCookie, "s=1; path=/x")
	cookie.SetKey("s")
	cookie.SetPartitioned(true)
	h.SetCookie(&cookie)
	got := strings.Join([]string{string(h.Peek("X-Id")), string(h.Peek(HeaderLocation)), string(h.Peek(HeaderSetCookie))}, "|")
	if got != "|http://a.test/c|a=1; s=; path=/; secure; Partitioned" || h.StatusCode() != StatusFound {
		t.Errorf("got %d %q", h.StatusCode(), got)
	}
	ctx.TimeoutError("late")
	if status := ctx.LastTimeoutErrorResponse().StatusCode(); status != StatusRequestTimeout {
		t.Errorf("a timeout has status %d", status)
	}
	if err := cookie.Parse(`s=a"b`); !errors.Is(err, ErrInvalidCookieValue) {
		t.Errorf("a stray quote: %v", err)
	}
}

func TestATineServerInTheSameProgramHasNoQuirks(t *testing.T) {
	resp, err := tinetest.Do(func(ctx *tine.RequestCtx) {
		ctx.Response.Reset()
		ctx.Response.Header.Set("X-Id", "1")
		ctx.NotFound()
		ctx.Redirect("/c", StatusFound)
	}, new(Request))
	if err != nil || string(resp.Header.Peek("X-Id")) != "1" || string(resp.Header.Peek(HeaderLocation)) != "/c" {
		t.Errorf("got %v, %v", resp, err)
	}
}

func TestAPathThatWasReadDoesNotCutUpTheNextHead(t *testing.T) {
	for name, replace := range map[string]func(from, to *RequestHeader){"Swap": (*RequestHeader).Swap, "CopyTo": (*RequestHeader).CopyTo} {
		var a, b Request
		for target, req := range map[string]*Request{"/a": &a, "/longer": &b} {
			if err := req.Read(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: a.test\r\n\r\n"))); err != nil {
				t.Fatal(err)
			}
		}
		a.Path()
		replace(&b.Header, &a.Header)
		if got := string(a.URI().Path()); got != "/longer" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func readRequest(head string) (*Request, error) {
	req := new(Request)
	return req, req.Read(bufio.NewReader(strings.NewReader(head + "\r\n\r\n")))
}

func TestReadLeavesOnlyTheHostToTheFramework(t *testing.T) {
	for head, accepted := range map[string]bool{
		"GET / HTTP/1.1\r\nHost: a:b:c":                     true,
		"GET http://user@a.test/ HTTP/1.1\r\nHost: a.test":  true,
		"CONNECT a.test HTTP/1.1\r\nHost: a.test":           true,
		"GET / HTTP/1.1":                                    false,
		"GET / HTTP/1.1\r\nHost: a:b:c\r\nHost: a.test":     false,
		"GET / HTTP/1.1\r\nHost: a:b:c\r\nExpect: other":    false,
		"GET /a#b HTTP/1.1\r\nHost: a.test":                 false,
		"GET / HTTP/1.1\r\nHost: a.test\r\nA: 1\r\n folded": false,
	} {
		if _, err := readRequest(head); (err == nil) != accepted {
			t.Errorf("%q: %v", head, err)
		}
	}
	for host, valid := range map[string]bool{"a%": false, "%41.test": false, "caf%C3%A9.test": true, "[::1%25lo]": true} {
		if err := new(URI).Parse([]byte(host), []byte("/")); (err == nil) != valid {
			t.Errorf("the host %q: %v", host, err)
		}
	}
}

func TestALengthThatWasNotDeclaredSurvivesBeingPutBack(t *testing.T) {
	req, err := readRequest("GET / HTTP/1.1\r\nHost: a.test")
	if err != nil {
		t.Fatal(err)
	}
	var rebuilt RequestHeader
	rebuilt.SetContentLength(req.Header.ContentLength())
	if rebuilt.ContentLength() != -2 || rebuilt.Peek(HeaderTransferEncoding) != nil {
		t.Errorf("the length is %d in %q", rebuilt.ContentLength(), &rebuilt)
	}
}

func TestAResponseHeaderShowsWhatFrameworksCopy(t *testing.T) {
	var h ResponseHeader
	h.SetNoDefaultContentType(true)
	h.Set(HeaderVary, "Cookie")
	h.AddVary(HeaderAcceptEncoding)
	h.Set(HeaderTrailer, "X-Sum")
	h.Set("X-Sum", "1")
	var shown []string
	for name, value := range h.All() {
		shown = append(shown, string(name)+": "+string(value))
	}
	if got := strings.Join(shown, "|"); got != "Vary: Cookie,Accept-Encoding|Trailer: X-Sum" || h.Len() != 2 || len(h.PeekKeys()) != 2 {
		t.Errorf("got %q, of %d with the keys %q", got, h.Len(), h.PeekKeys())
	}
	if string(h.PeekTrailer("X-Sum")) != "1" {
		t.Error("the trailer has lost its field")
	}
}

func TestACookiePathIsDecodedAndStaysOneAttribute(t *testing.T) {
	for path, want := range map[string]string{"/100%25": "/100%", "a/../b+c": "/b+c", "/a%3Bsecure%0D%0A": "/a secure  ", "": "/"} {
		var cookie Cookie
		cookie.SetPath(path)
		if string(cookie.Path()) != want {
			t.Errorf("%q: got %q, want %q", path, cookie.Path(), want)
		}
	}
}

func TestAStreamedFormSpendsItsStream(t *testing.T) {
	const form = "--X\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n--X--\r\n"
	streamed := func(body, coding string) *Request {
		req := new(Request)
		req.Header.SetMultipartFormBoundary("X")
		req.Header.SetContentEncoding(coding)
		req.SetBodyStream(strings.NewReader(body), -1)
		return req
	}
	req := streamed(form, "")
	if _, err := req.MultipartForm(); err != nil || req.IsBodyStream() || string(req.Body()) != form {
		t.Errorf("got %v, with the body %q", err, req.Body())
	}
	for _, req := range []*Request{streamed("--X\r\nno colon\r\n\r\n"+form, ""), streamed(form, "gzip")} {
		_, first := req.MultipartForm()
		if first == nil || !req.IsBodyStream() || req.Body() != nil {
			t.Fatalf("got %v, with the body %q", first, req.Body())
		}
		req.SetBodyStream(iotest.ErrReader(first), -1)
		if _, second := req.MultipartForm(); second == nil || second.Error() != first.Error() {
			t.Errorf("got %v after %v", second, first)
		}
	}
}

func TestPostArgsTakeTheTypeAsClientsWriteIt(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	for contentType, isForm := range map[string]bool{
		form:                      true,
		form + " ; charset=utf-8": true,
		form + " charset=utf-8":   true,
		form + ", " + form:        true,
		form + "-not":             false,
		"text/plain, " + form:     false,

		"Application/X-WWW-Form-Urlencoded; charset=UTF-8": true,
	} {
		var req Request
		req.Header.SetContentType(contentType)
		req.SetBodyString("a=1")
		if req.PostArgs().Has("a") != isForm {
			t.Errorf("%q: got %q", contentType, req.PostArgs())
		}
	}
}

type closeFunc func()

func (f closeFunc) Close() error {
	f()
	return nil
}

func TestUserValuesCloseFromTheFirstAndTheLastFillsAGap(t *testing.T) {
	var req Request
	var order string
	for _, key := range []string{"a", "b", "c"} {
		req.SetUserValue(key, closeFunc(func() { order += key }))
	}
	req.SetUserValue("d", closeFunc(func() { order += "d" }))
	req.RemoveUserValue("a")
	req.Reset()
	if order != "dbc" || req.UserValue("c") != nil {
		t.Errorf("got %q", order)
	}
}

func TestLengthsAsFrameworksDeclareThem(t *testing.T) {
	var h ResponseHeader
	h.SetStatusCode(StatusNotModified)
	h.Set(HeaderContentLength, "7")
	h.SetContentLength(0)
	if h.ContentLength() != 7 {
		t.Errorf("a 304 has the length %d", h.ContentLength())
	}
	var upload Request
	upload.SetBodyStream(io.LimitReader(strings.NewReader("payload and more"), 7), -1)
	if upload.Header.ContentLength() != 7 {
		t.Errorf("a LimitedReader has the length %d", upload.Header.ContentLength())
	}
	get, _ := readRequest("GET / HTTP/1.1\r\nHost: a.test")
	if err := get.ContinueReadBodyStream(bufio.NewReader(strings.NewReader("next")), 0); err != nil || get.IsBodyStream() {
		t.Errorf("a request without a length has a stream, or %v", err)
	}
}

func TestPeekFindsOnlyWhatAResponseMayHaveInItsTrailer(t *testing.T) {
	var resp Response
	wire := "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: X-Sum, Location\r\n\r\n0\r\nX-Sum: 7\r\nLocation: /\r\n\r\n"
	if err := resp.Read(bufio.NewReader(strings.NewReader(wire))); err != nil {
		t.Fatal(err)
	}
	if h := &resp.Header; string(h.Peek("X-Sum")) != "7" || h.Peek(HeaderLocation) != nil {
		t.Errorf("got %q and %q", h.Peek("X-Sum"), h.Peek(HeaderLocation))
	}
}

func TestACookieNameKeepsItsBlanksAndCannotEndThePair(t *testing.T) {
	var cookie Cookie
	cookie.SetKey("a;b=\r\n\t")
	if string(cookie.Key()) != "a b___\t" {
		t.Errorf("got %q", cookie.Key())
	}
}

func TestConnectIsWrittenWithAnAuthority(t *testing.T) {
	var req Request
	req.Header.SetMethod(MethodConnect)
	req.SetRequestURI("https://a.test/")
	if got := req.String(); !strings.HasPrefix(got, "CONNECT a.test:443 HTTP/1.1\r\n") {
		t.Errorf("got %q", got)
	}
}

func TestUserAgentIsWrittenBeforeHost(t *testing.T) {
	var h RequestHeader
	h.SetHost("a.test")
	h.Set("X-A", "1")
	h.SetUserAgent("b")
	if got := h.String(); got != "GET / HTTP/1.1\r\nUser-Agent: b\r\nHost: a.test\r\nX-A: 1\r\n\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestLargeFilesOfAFormGoToDiskAndEndWithTheRequest(t *testing.T) {
	for _, c := range []struct {
		size             int
		streamed, onDisk bool
	}{{8 << 10, true, false}, {8<<10 + 1, true, true}, {1 << 20, false, false}, {16<<20 + 1, false, true}} {
		body := "--X\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\n" + strings.Repeat("x", c.size) + "\r\n--X--\r\n"
		var req Request
		req.Header.SetMultipartFormBoundary("X")
		req.SetBodyString(body)
		if c.streamed {
			req.SetBodyStream(strings.NewReader(body), -1)
		}
		form, err := req.MultipartForm()
		if err != nil || form.File["f"][0].Size != int64(c.size) {
			t.Fatalf("%+v: %v", c, err)
		}
		req.Reset()
		file, err := form.File["f"][0].Open()
		if err == nil {
			file.Close()
		}
		if (err != nil) != c.onDisk {
			t.Errorf("%+v: opening it after Reset gives %v", c, err)
		}
	}
}
