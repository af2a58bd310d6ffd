package message

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
)

// A copy is never sent as ready-made lines, so it shows what they have to be.
func TestHeadIsTheSameWithAndWithoutReadyLines(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	names := []string{"a", "B-c", "vary", "content-type", "Date", "server", "Connection", "Content-Length", "Set-Cookie", "Trailer", "x\r\ny"}
	var h, twin ResponseHeader
	ready := 0
	for range 20000 {
		h.Reset()
		for range random.IntN(5) {
			name := names[random.IntN(len(names))]
			value := fmt.Sprint("a=\n"[:2+random.IntN(2)], strings.Repeat("1", random.IntN(1<<random.IntN(10))))
			switch random.IntN(6) {
			case 0:
				h.Del(name)
			case 1:
				h.DelCookie("a")
			case 2:
				h.Add(name, value)
			default:
				h.Set(name, value)
			}
		}
		var layout fields.Layout
		responseHead(&h).Layout(&fields.Framing{}, &layout)
		if len(h.stored.Fields) > 0 && layout.Verbatim {
			ready++
		}
		h.CopyTo(&twin)
		f := &fields.Framing{Length: int64(random.IntN(3) - 1), Close: random.IntN(2) == 0, Date: []byte("Sun, 06 Nov 1994 08:49:37 GMT"), Server: "s"[:random.IntN(2)]}
		if got, want := http1.AppendResponseHead(nil, responseHead(&h), f), http1.AppendResponseHead(nil, responseHead(&twin), f); string(got) != string(want) {
			t.Fatalf("got %.300q, want %.300q", got, want)
		}
	}
	if ready < 1000 {
		t.Errorf("only %d heads were ready-made", ready)
	}
}

func TestParseForgetsWhatWasAdded(t *testing.T) {
	var a Args
	a.Add("a", "1")
	a.Parse("role=admin")
	wantText(t, "Peek", a.Peek("role"), "admin")
	a.Del("role")
	if a.Len() != 0 {
		t.Errorf("Del left %s", &a)
	}
}

func TestQueryArgsLeavesARequestAsItsURIDoes(t *testing.T) {
	steps := []func(*Request){
		func(req *Request) { req.QueryArgs().Set("k", "v w") },
		func(req *Request) { req.Path() },
		func(req *Request) { req.Header.SetHost("other") },
		func(req *Request) { req.Header.DisableSpecialHeader() },
		func(req *Request) { req.Header.SetRequestURI("/header?h") },
		func(req *Request) { req.SetRequestURI("/request") },
		func(req *Request) { req.SetURI(nil) },
		func(req *Request) { req.Header.Reset() },
		func(req *Request) { req.RequestURI() },
	}
	rng := seeded()
	var req, twin, copied Request
	for range 5000 {
		target := "/" + randomText(rng, 8, "a", "?", "=", "&", "#", "%41", "+", ";")
		for _, r := range []*Request{&req, &twin} {
			r.Reset()
			loadRequestHead(r, parseHead(t, "GET "+target+" HTTP/1.1\r\nHost: test\r\n\r\n"), true)
		}
		wantText(t, target, req.QueryArgs().String(), twin.URI().QueryArgs().String())
		for range rng.IntN(4) {
			step := steps[rng.IntN(len(steps))]
			step(&req)
			step(&twin)
		}
		shown := &req
		if rng.IntN(2) == 0 {
			req.CopyTo(&copied)
			shown = &copied
		} else {
			wantText(t, target, req.Target(), string(twin.Target()))
		}
		wantText(t, target, shown.URI().String(), twin.URI().String())
	}
}

func TestPathIsThatOfTheURIWhateverCameFirst(t *testing.T) {
	for _, target := range []string{"/a?q", "/%61?q"} {
		var req Request
		loadRequestHead(&req, parseHead(t, "GET "+target+" HTTP/1.1\r\nHost: test\r\n\r\n"), false)
		wantText(t, target, req.Path(), "/a")
		req.Header.SetRequestURI("/header")
		wantText(t, target+" after the header's change", req.Path(), "/header")
		req.SetRequestURI("/request")
		wantText(t, target+" after the request's change", req.Path(), "/request")
	}
}

// Frameworks rebuild a header from the names and values that it had before a Reset.
func TestTextBorrowedBeforeResetIsStoredWhole(t *testing.T) {
	for size := range 40 {
		var h ResponseHeader
		h.Set("A", strings.Repeat("a", size))
		h.Set("X-Borrowed-Name", "borrowed value")
		name := h.PeekKeys()[2]
		h.Reset()
		h.SetBytesK(name, "a value that covers the place of its name")
		if got := h.Peek("X-Borrowed-Name"); string(got) != "a value that covers the place of its name" {
			t.Errorf("after %d bytes, a borrowed name has the value %q", size, got)
		}

		h.Reset()
		h.Set("A", strings.Repeat("a", size))
		h.Set("B", "borrowed value")
		value := h.Peek("B")
		h.Reset()
		h.SetBytesV("X-Name-That-Covers-The-Place-Of-Its-Value", value)
		if got := h.Peek("X-Name-That-Covers-The-Place-Of-Its-Value"); string(got) != "borrowed value" {
			t.Errorf("after %d bytes, a borrowed value has become %q", size, got)
		}
	}
}
