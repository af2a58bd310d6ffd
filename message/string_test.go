package message

import (
	"strings"
	"testing"
)

func TestStringLeavesAStreamUnread(t *testing.T) {
	var req Request
	var resp Response
	req.SetRequestURI("http://a.test/b")
	req.SetBodyStream(strings.NewReader("upload"), 6)
	resp.SetBodyStream(strings.NewReader("download"), -1)
	if text := req.String(); !strings.HasPrefix(text, "GET /b HTTP/1.1\r\nHost: a.test\r\n") || string(req.Body()) != "upload" {
		t.Errorf("after %q the body is %q", text, req.Body())
	}
	if text := resp.String(); !strings.HasPrefix(text, "HTTP/1.1 200 OK\r\n") || string(resp.Body()) != "download" {
		t.Errorf("after %q the body is %q", text, resp.Body())
	}
}

func TestStringLeavesTheHeaderAlone(t *testing.T) {
	var req Request
	var resp Response
	req.SetRequestURI("http://user:secret@a.test/b/../c")
	resp.SetBodyString("so far")
	text := req.String() + resp.String()
	if req.Header.Len() != 0 || resp.Header.Peek(HeaderContentLength) != nil || !strings.HasSuffix(text, "so far") {
		t.Errorf("after %q the heads are %q and %q", text, req.Header.String(), resp.Header.String())
	}
}
