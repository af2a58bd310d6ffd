package websocket_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/tinehttp/tine/websocket"
)

// answerTo returns the status and the header that a handshake gets.
func (s *site) answerTo(line, fields string) (int, http.Header) {
	conn := must(net.Dial("tcp", s.addr))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(waitLimit))
	fmt.Fprintf(conn, "%s\r\nHost: site.test\r\n%s%s\r\n", line, upgrade, fields)
	resp := must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // it ends with the connection
	return resp.StatusCode, resp.Header
}

func TestARefusalSaysWhatWouldDo(t *testing.T) {
	s := serve(t, false, echo, websocket.Options{})
	if status, header := s.answerTo("POST / HTTP/1.1", ""); status != 405 || header.Get("Allow") != "GET" {
		t.Errorf("POST: got %d, %v", status, header)
	}
	if status, header := s.answerTo("GET / HTTP/1.0", ""); status != 426 || header.Get("Upgrade") != "websocket" {
		t.Errorf("HTTP/1.0: got %d, %v", status, header)
	}
}

func TestOffersOfCompression(t *testing.T) {
	const deflate, field = "permessage-deflate", "Sec-WebSocket-Extensions"
	s := serve(t, false, echo, websocket.Options{Compression: websocket.CompressionContextTakeover})
	for parameters, want := range map[string]string{
		"; client_max_window_bits":                                   deflate,
		`; client_max_window_bits="8"`:                               deflate,
		"; server_max_window_bits=15":                                deflate + "; server_max_window_bits=15",
		`;server_max_window_bits = "15"; server_no_context_takeover`: deflate + "; server_no_context_takeover; server_max_window_bits=15",
		"; server_max_window_bits=10, other, " + deflate:             deflate,
		"; server_max_window_bits=15; other\r\n" + field + ": " + deflate + "; client_no_context_takeover": deflate + "; client_no_context_takeover",

		"; server_max_window_bits":                                 "",
		"; client_max_window_bits=16":                              "",
		"; client_max_window_bits=09":                              "",
		"; client_max_window_bits=":                                "",
		"; server_no_context_takeover=1":                           "",
		"; server_no_context_takeover; server_no_context_takeover": "",
	} {
		if status, header := s.answerTo("GET / HTTP/1.1", field+": "+deflate+parameters+"\r\n"); status != 101 || header.Get(field) != want {
			t.Errorf("%q: got %d, %q, want %q", parameters, status, header.Get(field), want)
		}
	}
	plain := serve(t, false, echo, websocket.Options{})
	if _, header := plain.answerTo("GET / HTTP/1.1", field+": "+deflate+"; server_max_window_bits=15\r\n"); header.Values(field) != nil {
		t.Errorf("without compression: got %v", header)
	}
}

// The manual describes this fault of the library. Once the test fails, that text can go.
func TestWhatFollowsAFinalDeflateBlockIsMisread(t *testing.T) {
	const final, open = "\xf3\x48\xcd\xc9\xc9\x07\x00", "\xf2\x48\xcd\xc9\xc9\x07\x00" // "Hello" (RFC 7692 7.2.3)
	frame := func(first byte, payload string) string {
		return string([]byte{first, 0x80 | byte(len(payload)), 0, 0, 0, 0}) + payload
	}
	for _, mode := range []websocket.CompressionMode{websocket.CompressionContextTakeover, websocket.CompressionNoContextTakeover} {
		for name, c := range map[string]struct{ message, want string }{
			"nothing":    {frame(0xc1, final), "Hello;plain;Hello;"},
			"a byte":     {frame(0xc1, final+"\x00"), "Hello;plain;"},
			"a block":    {frame(0xc1, final+open), "Hello;plain;"},
			"a fragment": {frame(0x41, final) + frame(0x80, ""), "Hello;"},
		} {
			result := make(chan string, 1)
			s := serve(t, false, func(ctx context.Context, conn *websocket.Conn) {
				read := ""
				for _, message, err := conn.Read(ctx); err == nil; _, message, err = conn.Read(ctx) {
					read += string(message) + ";"
				}
				result <- read
			}, websocket.Options{Compression: mode})
			s.open(upgrade+"Sec-WebSocket-Extensions: permessage-deflate\r\n", c.message+frame(0x81, "plain")+frame(0xc1, open)+frame(0x88, ""))
			if got := <-result; got != c.want {
				t.Errorf("mode %d, %s follows: read %q, want %q", mode, name, got, c.want)
			}
		}
	}
}
