package message

import (
	"strings"
	"testing"
)

func formWithoutAdmin() *Request {
	req := new(Request)
	req.SetRequestURI("http://a.test/")
	req.Header.SetMethod(MethodPost)
	req.Header.SetContentType(urlEncodedType)
	req.SetBodyString("admin=1&name=a")
	req.PostArgs().Del("admin")
	return req
}

func TestChangedPostArgsAreTheBody(t *testing.T) {
	for name, read := range map[string]func(*Request) string{
		"Body": func(req *Request) string { return string(req.Body()) },
		"client": func(req *Request) string {
			content, _, _ := requestContent(req)
			return string(content)
		},
		"BodyWriteTo": func(req *Request) string {
			var content strings.Builder
			_ = req.BodyWriteTo(&content)
			return content.String()
		},
		"CopyTo": func(req *Request) string {
			var dst Request
			req.CopyTo(&dst)
			return string(dst.Body())
		},
		"Write": func(req *Request) string {
			_, content, _ := strings.Cut(describe(req.Write), "\r\n\r\n")
			return content
		},
	} {
		req := formWithoutAdmin()
		if got := read(req); got != "name=a" || req.Header.ContentLength() != len(got) {
			t.Errorf("%s: got %q with a length of %d", name, got, req.Header.ContentLength())
		}
		req.PostArgs().Reset()
		if got := read(req); got != "" {
			t.Errorf("%s: got %q without arguments", name, got)
		}
	}
}

func TestANewBodyOutranksChangedPostArgs(t *testing.T) {
	req := formWithoutAdmin()
	req.SetBodyString("b=%32")
	if args := req.PostArgs().String(); args != "b=2" || string(req.Body()) != "b=%32" {
		t.Errorf("got %q and the body %q", args, req.Body())
	}
}
