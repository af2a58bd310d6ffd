package message

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
)

func TestReceivedHeader(t *testing.T) {
	wire := []byte("PUT /a?b HTTP/1.1\r\nhOST: test\r\nx-one: 1\r\nX-ONE: 2\r\nEmpty:\r\nContent-Length: 3\r\nConnection: TE, Close\r\n\r\n")
	var m http1.Machine
	_, _, err := m.Next(wire)
	must(t, err)
	var req Request
	loadRequestHead(&req, &m.Head, true)
	clear(wire)
	clear(m.Head.Fields)

	h := &req.Header
	want(t, "IsPut", h.IsPut(), true)
	wantText(t, "RequestURI", h.RequestURI(), "/a?b")
	wantText(t, "URI", req.URI().String(), "https://test/a?b")
	wantText(t, "Peek", h.Peek("X-oNE"), "1")
	wantText(t, "PeekAll", joined(h.PeekAll("x-one")), "1|2")
	want(t, "an empty field is present", h.Peek("Empty") != nil, true)
	want(t, "a missing field is nil", h.Peek("Missing") == nil, true)
	want(t, "ContentLength", h.ContentLength(), 3)
	want(t, "ConnectionClose", h.ConnectionClose(), true)
	wantText(t, "All", listed(h.All()), "Host=test|X-One=1|X-One=2|Empty=|Content-Length=3|Connection=TE, Close")
	want(t, "Len", h.Len(), 6)

	raw := string(h.RawHeaders())
	h.Set("X-One", "3")
	h.Set("Other", strings.Repeat("x", 5000))
	wantText(t, "RawHeaders after Set", h.RawHeaders(), raw)
	wantText(t, "Method after the arena moved", h.Method(), "PUT")
	wantText(t, "PeekAll after Set", joined(h.PeekAll("x-one")), "3")
}

func TestAuthorityReplacesHost(t *testing.T) {
	for _, wire := range []string{
		"GET http://other.test/p HTTP/1.1\r\nHost: test\r\n\r\n",
		"GET http://other.test/p HTTP/1.0\r\n\r\n",
	} {
		var req Request
		loadRequestHead(&req, parseHead(t, wire), false)
		req.Header.Set("Other", strings.Repeat("x", 5000))
		wantText(t, wire, req.Header.Host(), "other.test")
		wantText(t, wire, req.Host(), "other.test")
	}
}

func TestSpecialFields(t *testing.T) {
	var h ResponseHeader
	h.SetNoDefaultContentType(true)
	for _, name := range []string{"content-type", "server", "date", "connection", "set-cookie", "x-a"} {
		h.Add(name, "1")
		h.Add(name, "2")
	}
	h.Set("Set-Cookie", "3")
	h.Add("content-length", " 7")
	h.Set("Content-Length", "seven")
	h.Set("Transfer-Encoding", "gzip")
	h.Set("", "nameless")
	wantText(t, "All", listed(h.All()),
		"Content-Type=2|Server=2|Date=2|Connection=1, 2|X-A=1|X-A=2|Set-Cookie=3|Content-Length=7")
	want(t, "ContentLength", h.ContentLength(), 7)
	h.SetContentLength(-1)
	wantText(t, "framing", string(h.Peek("Content-Length"))+string(h.Peek("Transfer-Encoding")), "chunked")

	h.Set("CONNECTION", "foo, CLOSE")
	want(t, "close in a list", h.ConnectionClose(), true)
	h.Set("Connection", "Upgrade")
	want(t, "close after Upgrade", h.ConnectionClose(), false)
	want(t, "ConnectionUpgrade", h.ConnectionUpgrade(), true)
	h.Del("connection")
	h.SetConnectionClose()
	wantText(t, "implied Connection", h.Peek("Connection"), "close")
	h.ResetConnectionClose()
	wantText(t, "Connection after reset", h.Peek("Connection"), "")

	h.Reset()
	wantText(t, "All after Reset", listed(h.All()), "Content-Type=text/plain; charset=utf-8")
	wantText(t, "PeekKeys", joined(h.PeekKeys()), "Content-Type")
	wantText(t, "PeekAll", joined(h.PeekAll("content-type")), fields.DefaultContentType)
	want(t, "Len", h.Len(), 1)
}

func TestNormalizing(t *testing.T) {
	var req Request
	h := &req.Header
	want(t, "previous setting", h.DisableNormalizing(), false)
	loadRequestHead(&req, parseHead(t, "GET / HTTP/1.1\r\nhost: a\r\n\r\n"), false)
	h.Set("x-kept", "1")
	want(t, "previous setting", h.EnableNormalizing(), true)
	h.Set("x-CHANGED", "2")
	h.SetCanonical([]byte("ETag"), []byte("3"))
	wantText(t, "All", listed(h.All()), "host=a|x-kept=1|X-Changed=2|ETag=3")
	wantText(t, "Peek", h.Peek("X-Kept"), "1")
}

func TestFormattedFields(t *testing.T) {
	var req RequestHeader
	for text, bounds := range map[string][2]int{"bytes=1-2": {1, 2}, "bytes=1-": {1, -1}, "bytes=-5": {-5, 9}} {
		req.SetByteRange(bounds[0], bounds[1])
		wantText(t, "Range", req.Peek("Range"), text)
	}
	var resp ResponseHeader
	resp.SetContentRange(90, 99, 100)
	resp.SetLastModified(time.Unix(784111777, 0).In(time.FixedZone("", 3600)))
	wantText(t, "Content-Range", resp.Peek("Content-Range"), "bytes 90-99/100")
	wantText(t, "Last-Modified", resp.Peek("Last-Modified"), "Sun, 06 Nov 1994 08:49:37 GMT")
	for set, got := range map[int]int{0: 200, 404: 404, 42: 500, -1: 500, 1000: 500} {
		resp.SetStatusCode(set)
		want(t, "StatusCode", resp.StatusCode(), got)
	}
}

func TestHasAcceptEncoding(t *testing.T) {
	h := &received(t, "/", "Accept-Encoding: xgzip , BR ; q=0.5,deflate;Q=0.000", "Accept-Encoding: zstd;q=1.0").Header
	for coding, has := range map[string]bool{"gzip": false, "br": true, "deflate": false, "zstd": true, "": false} {
		want(t, coding, h.HasAcceptEncoding(coding), has)
	}
}

// The model is a list of strings. Values are often borrowed from the header itself.
func TestHeaderAgreesWithModel(t *testing.T) {
	rng := seeded()
	names := []string{"A", "Bb", "Cc", "X-Long-Name"}
	for range 200 {
		h := &received(t, "/", "a: first", "BB: second", "A: third").Header
		model := []string{"Host=test", "A=first", "Bb=second", "A=third"}
		for range 100 {
			name := names[rng.IntN(len(names))]
			value := []byte(randomText(rng, 20, "v", "w", "0123456789"))
			own := h.Peek(names[rng.IntN(len(names))])
			if rng.IntN(2) == 0 {
				value = own[rng.IntN(len(own)+1):]
			}
			entry := name + "=" + string(value)
			same := func(e string) bool { return strings.HasPrefix(e, name+"=") }
			first := slices.IndexFunc(model, same)
			switch rng.IntN(4) {
			case 0:
				h.Del(strings.ToLower(name))
				model = slices.DeleteFunc(model, same)
			case 1:
				h.AddBytesV(strings.ToUpper(name), value)
				model = append(model, entry)
			default:
				h.SetBytesV(strings.ToLower(name), value)
				if first < 0 {
					first = len(model)
				}
				model = slices.Insert(slices.DeleteFunc(model, same), first, entry)
			}
			var copied RequestHeader
			h.CopyTo(&copied)
			if got := listed(copied.All()); got != strings.Join(model, "|") {
				t.Fatalf("header is %q, want %q", got, model)
			}
		}
	}
}

func TestSettingAgainAndAgainIsBounded(t *testing.T) {
	req := received(t, "/", "Cookie: a=1")
	var args Args
	for i := range 20000 {
		value := strings.Repeat("v", i%100)
		req.Header.Set("X-A", value)
		req.Header.Set("bad name", value)
		req.Header.Add("X-B", value)
		req.Header.Del("X-B")
		req.Header.SetCookie("b", value)
		req.Header.SetContentLength(i)
		args.Set("a", value)
	}
	if size := cap(req.Header.stored.Text) + cap(args.list.Text); size > 4<<10 || req.Header.Len() != 5 {
		t.Errorf("%d bytes for %d fields", size, req.Header.Len())
	}
}

func TestResetDropsInflatedStorage(t *testing.T) {
	req := received(t, "/"+strings.Repeat("%41", 12000)+"?"+strings.Repeat("a&", 3000), strings.Repeat("a:\r\n", 3000)+"b:")
	req.URI().Path()
	req.URI().QueryArgs()
	req.SetBody(make([]byte, 1<<20))
	req.Reset()
	want(t, "capacity kept", cap(req.Header.stored.Text)+cap(req.Header.stored.Fields)+cap(req.uri.pathOriginal)+
		cap(req.uri.path)+cap(req.uri.args.list.Fields)+cap(req.buffer), 0)
}

func TestResultsHaveNoSpareCapacity(t *testing.T) {
	req := received(t, "/a/b?x=1&y=2#h", "Cookie: a=1; b=2", "Content-Type: multipart/form-data; boundary=b; x=y")
	req.Header.Set("X-A", "1")
	req.SetBodyString("body")
	h := &req.Header
	u := req.URI()
	for i, b := range [][]byte{
		h.Method(), h.RequestURI(), h.Protocol(), h.Host(), h.Peek("X-A"), h.Cookie("a"), h.MultipartFormBoundary(),
		h.RawHeaders(), h.Header(), u.Scheme(), u.Host(), u.Path(), u.PathOriginal(), u.LastPathSegment(), u.Hash(),
		u.QueryString(), u.QueryArgs().Peek("x"), u.QueryArgs().QueryString(), u.RequestURI(), u.FullURI(), req.Body(),
	} {
		if len(b) == 0 || cap(b) != len(b) {
			t.Errorf("result %d, %q, has capacity %d", i, b, cap(b))
		}
	}
}

func TestKeptStringsOutliveTheRequest(t *testing.T) {
	req := received(t, "/aaa?k=aaa")
	req.SetUserValueBytes(req.URI().LastPathSegment(), 1)
	kept := []string{req.URI().String(), req.URI().QueryArgs().String(), req.Header.String()}
	req.VisitUserValuesAll(func(key, _ any) { kept = append(kept, key.(string)) })
	before := fmt.Sprint(kept)

	req.Reset()
	loadRequestHead(req, parseHead(t, "POST /bbb?k=bbb HTTP/1.1\r\nHost: test\r\n\r\n"), false)
	req.SetUserValue("bbb", 1)
	wantText(t, "the next request", req.URI().String()+req.URI().QueryArgs().String(), "http://test/bbb?k=bbbk=bbb")
	req.Header.Header()
	wantText(t, "kept strings", fmt.Sprint(kept), before)
}

func TestSettersCannotBreakALine(t *testing.T) {
	rng := seeded()
	text := func() string {
		return "x" + randomText(rng, 6, "\r", "\n", "\r\n", "\x00", "\x7f", " ", ":", ";", "=", "Y: 1", "é")
	}
	for range 2000 {
		var req RequestHeader
		req.SetMethod(text())
		req.SetRequestURI("/" + text())
		req.SetHost("test")
		req.Set(text(), text())
		req.SetUserAgent(text())
		req.SetMultipartFormBoundary(text())
		req.SetCookie(text(), text())
		head := parseHead(t, req.String())
		if len(head.Fields) != 5 || len(head.Bytes) != len(req.String()) || strings.Count(string(req.Peek("Cookie")), ";") > 0 {
			t.Fatalf("request head %q", req.String())
		}
		req.SetProtocol(text())
		want(t, "request lines", strings.Count(req.String(), "\n"), 7)

		var resp, back ResponseHeader
		var cookie Cookie
		cookie.SetKey(text())
		cookie.SetValue(text())
		cookie.SetDomain(text())
		cookie.SetPath(text())
		resp.SetCookie(&cookie)
		resp.SetStatusMessage([]byte(text()))
		resp.Add(text(), text())
		resp.SetCanonical([]byte("z"+text()), []byte(text()))
		resp.SetContentType(text())
		wire := string(http1.AppendResponseHead(nil, responseHead(&resp), &fields.Framing{Server: text()}))
		r := reader(wire)
		if err := back.Read(r); err != nil || back.Len() != 6 || r.Buffered() > 0 || strings.Count(string(back.Peek("Set-Cookie")), ";") != 2 {
			t.Fatalf("response head %q: %v", wire, err)
		}
	}
}
