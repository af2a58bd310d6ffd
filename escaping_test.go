package tine_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	tineclient "github.com/tinehttp/tine/client"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/nethttp"
)

// A header holds most control characters until it is written, so each way out must blank them.
const (
	withControls = "\x00<\x01\x0b\x0c\r\n\x1b\x7f>\x00"
	blanked      = "<       >"
)

func setControls(ctx *tine.RequestCtx) {
	var interim tine.ResponseHeader
	interim.SetStatusCode(tine.StatusEarlyHints)
	interim.Set("X-Hint", withControls)
	_ = ctx.SendInterim(&interim) // the count of fields tells
	h := &ctx.Response.Header
	h.Add("X-Head", withControls)
	if string(ctx.Path()) == "/trailer" {
		_ = h.SetTrailer("X-Tail") // likewise
		ctx.SetBodyStream(strings.NewReader("body"), -1)
	}
	h.Set("X-Tail", withControls)
}

func setControlsOnNetHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Hint", withControls)
	w.WriteHeader(http.StatusEarlyHints)
	w.Header().Del("X-Hint")
	w.Header().Set("X-Head", withControls)
	if r.URL.Path == "/trailer" {
		w.Header().Set("Trailer", "X-Tail")
		fmt.Fprint(w, "body")
	}
	w.Header().Set("X-Tail", withControls)
}

func expectBlanked(t *testing.T, wire string, fields int) {
	t.Helper()
	isControl := func(r rune) bool { return r < ' ' || r == 0x7f }
	if strings.ContainsFunc(strings.ReplaceAll(wire, "\r\n", ""), isControl) || strings.Count(wire, blanked) != fields {
		t.Errorf("want %d blanked values in %q", fields, wire)
	}
}

func TestNoControlCharacterLeavesInAResponse(t *testing.T) {
	for name, handler := range map[string]tine.RequestHandler{"tine": setControls, "adapted": nethttp.Handler(http.HandlerFunc(setControlsOnNetHTTP))} {
		t.Run(name, func(t *testing.T) {
			own := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: handler})
			foreign := httptest.NewServer(nethttp.ToHTTP(handler))
			defer foreign.Close()
			for _, path := range []string{"/", "/trailer"} {
				for _, c := range []*st.Client{own.Dial(), st.NewClient(t, st.Must(net.Dial("tcp", foreign.Listener.Addr().String())))} {
					expectBlanked(t, string(st.Must(io.ReadAll(c.Send(st.Get(path, "Connection: close")).R))), 3)
				}
				p := own.DialHTTP2()
				values := ""
				for _, field := range p.Receive(p.Get(path)).Fields {
					values += field.Value
					if strings.TrimSpace(field.Value) != field.Value { // RFC 9113 8.2.1
						t.Errorf("HTTP/2 has %v", field)
					}
				}
				expectBlanked(t, values, 3)
			}
		})
	}
}

func TestNoControlCharacterLeavesInARequest(t *testing.T) {
	s := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) { // which would refuse one
		fmt.Fprintf(ctx, "%s%s", ctx.Request.Header.RawHeaders(), ctx.Request.Header.TrailerHeader())
	})
	var c tineclient.Client
	defer c.CloseIdleConnections()
	for _, isSpecial := range []bool{true, false} {
		var req tine.Request
		var resp tine.Response
		req.SetRequestURI(s.URL("/"))
		req.Header.SetMethod("POST")
		if isSpecial {
			_ = req.Header.SetTrailer("X-Tail") // the count of fields tells
			req.SetBodyString("body")
		} else {
			req.Header.DisableSpecialHeader()
			req.Header.Set("Host", "h")
		}
		for _, name := range []string{"X-Head", "User-Agent", "X-Tail"} {
			req.Header.Set(name, withControls)
		}
		if err := c.Do(t.Context(), &req, &resp); err != nil {
			t.Fatal(err)
		}
		expectBlanked(t, string(resp.Body()), 3)
		expectBlanked(t, req.String(), 3)
	}
}

func TestHiddenDotSegmentIsRefused(t *testing.T) {
	const refusal = "the path has a dot segment that is hidden by percent-encoding\n"
	refused := []string{"/a/..%2Fx", "/a/%2e%2E/x", "/a/.%2e", "/a%2f../x", "/a%2F.", "/%2e?q", "/a/b%2F..%2F..%2Fx"}
	served := map[string]string{
		"/a/../x": "/x /x", "//a//b%2Fc/.": "/a/b/c/ /a/b%2Fc/", "/a%2Eb/%2e%2e%2e": "/a.b/... /a%2Eb/%2e%2e%2e",
		"/%252e%252e/x": "/%2e%2e/x /%252e%252e/x", "/a?b=/%2e%2e/": "/a /a?b=/%2e%2e/",
	}
	newServer := func() *tine.Server {
		return &tine.Server{
			Admit: func(ctx *tine.RequestCtx) tine.Admission {
				ctx.Write(ctx.Path())
				return tine.Admission{}
			},
			Handler: func(ctx *tine.RequestCtx) { ctx.WriteString(" " + string(ctx.Request.Target())) },
		}
	}
	c := st.Serve(t, st.Loop, newServer()).Dial()
	p := st.ServeHTTP2(t, st.Loop, newServer()).DialHTTP2()
	for _, target := range refused {
		c.Send(st.Get(target)).Expect(400, refusal)
		c.Send(st.Post("http://test"+target, st.Get("/smuggled"))).Expect(400, refusal)
		p.Expect(p.Get(target), 400, refusal)
	}
	for target, want := range served {
		c.Send(st.Get(target)).Expect(200, want)
		p.Expect(p.Get(target), 200, want)
	}
	c.Close()
	p.Conn.Close()
}

func TestUsersTextStaysText(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{Name: "a\r\nInjected: 1", Handler: func(ctx *tine.RequestCtx) {
			text := string(ctx.QueryArgs().Peek("q"))
			var cookie tine.Cookie
			cookie.SetKey(text)
			cookie.SetValue(text)
			cookie.SetPath(text)
			ctx.Response.Header.SetCookie(&cookie)
			ctx.Response.Header.SetStatusMessage([]byte(text))
			ctx.SetContentType(text)
			ctx.Redirect(text, tine.StatusFound)
			ctx.Logger().Printf("saw %s\n", text)
		}})
		raw := string(st.Must(io.ReadAll(s.Dial().Send(st.Get("/?q=/a%0D%0AInjected:%201%0Ab%00", "Connection: close")))))
		if lines := strings.ReplaceAll(raw, "\r\n", "|"); strings.ContainsAny(lines, "\r\n\x00") || strings.Contains(lines, "|Injected") {
			t.Errorf("sent %q", raw)
		}
		if logged := s.Log.Take(); len(logged) != 1 || strings.ContainsAny(logged[0], "\r\n\x00") || !strings.Contains(logged[0], "saw /a") {
			t.Errorf("logged %q", logged)
		}
	})
}
