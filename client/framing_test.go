package client_test

import (
	"io"
	"testing"

	"github.com/tinehttp/tine/client"
)

// RFC 9112 6.3: these end with their head, whatever their fields say.
func TestFramingFieldsOfAResponseWithoutABodyAreIgnored(t *testing.T) {
	for _, test := range []struct{ method, head, tunnel string }{
		{"HEAD", "200 OK\r\nContent-Length: -1", ""},
		{"GET", "204 No Content\r\nContent-Length: 0\r\nContent-Length: 4", ""},
		{"GET", "304 Not Modified\r\nContent-Length: ", ""},
		{"CONNECT", "200 OK\r\nContent-Length: x", "raw"},
		{"CONNECT", "200 OK\r\nContent-Length: 0\r\nTransfer-Encoding: chunked", "raw"},
	} {
		var req client.Request
		req.Header.SetMethod(test.method)
		req.SetRequestURI(mock(t, func(p *peer) {
			p.head()
			p.say("HTTP/1.1 " + test.head + "\r\n\r\n" + test.tunnel)
			p.Close()
		}))
		resp := client.Response{StreamBody: test.tunnel != ""}
		if err := use(t, &client.Client{}).Do(t.Context(), &req, &resp); err != nil {
			t.Errorf("%s, %q: %v", test.method, test.head, err)
		} else if resp.StreamBody {
			equal(t, "tunnel", string(must(io.ReadAll(resp.BodyStream()))), test.tunnel)
			resp.Reset()
		}
	}
}
