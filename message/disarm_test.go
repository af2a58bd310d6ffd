package message

import (
	"strings"
	"testing"
)

func TestAControlCharacterIsKeptForHandlersAndNeverWritten(t *testing.T) {
	var req RequestHeader
	var resp ResponseHeader
	req.Set("X-A", "\x01a\r\n\x00b")
	resp.Set("X-A", "\x01a\r\n\x00b")
	if got := string(req.Peek("X-A")); got != "\x01a   b" {
		t.Errorf("Peek: %q", got)
	}
	for _, wire := range []string{req.String(), resp.String(), string(AppendResponseHead(nil, &resp, new(Framing)))} {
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
	if h.SetCookie("c", " x "); string(h.Cookie("c")) != " x " {
		t.Errorf("got %q", h.Cookie("c"))
	}
}
