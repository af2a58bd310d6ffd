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
			own := serveHTTP2(t, onLoop, &tine.Server{Handler: handler})
			foreign := httptest.NewServer(nethttp.ToHTTP(handler))
			defer foreign.Close()
			for _, path := range []string{"/", "/trailer"} {
				for _, c := range []*client{own.dial(), newClient(t, must(net.Dial("tcp", foreign.Listener.Addr().String())))} {
					expectBlanked(t, string(must(io.ReadAll(c.send(get(path, "Connection: close")).r))), 3)
				}
				p, values := own.dialHTTP2(), ""
				for _, field := range p.outcome(p.get(path)).fields {
					if values += field.Value; strings.TrimSpace(field.Value) != field.Value { // RFC 9113 8.2.1
						t.Errorf("HTTP/2 has %v", field)
					}
				}
				expectBlanked(t, values, 3)
			}
		})
	}
}

func TestNoControlCharacterLeavesInARequest(t *testing.T) {
	s := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) { // which would refuse one
		fmt.Fprintf(ctx, "%s%s", ctx.Request.Header.RawHeaders(), ctx.Request.Header.TrailerHeader())
	})
	var c tineclient.Client
	defer c.CloseIdleConnections()
	for _, isSpecial := range []bool{true, false} {
		var req tine.Request
		var resp tine.Response
		req.SetRequestURI(s.url("/"))
		if req.Header.SetMethod("POST"); isSpecial {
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
