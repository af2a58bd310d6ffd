package http1

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/fields"
)

// A framed message is what two recipients must agree on.
type framed struct {
	start, body string
	end         int // its offset in the stream
}

// frameAll returns the whole messages before the first fault.
func frameAll(m *Machine, wire string) (messages []framed) {
	var next framed
	for in := []byte(wire); ; {
		event, n, err := m.Next(in)
		in = in[n:]
		next.end = len(wire) - len(in)
		h := &m.Head
		switch {
		case err != nil:
			return messages
		case event == GotHead && m.Responses:
			next = framed{start: fmt.Sprint(h.Status)}
		case event == GotHead:
			next = framed{start: fmt.Sprintf("%s %s", h.Method.Of(h.Bytes), h.Target.Of(h.Bytes))}
		case event == GotBody:
			next.body += string(m.Data)
		case event == GotEnd:
			messages = append(messages, next)
		case m.state == inBodyUntilClose:
			return append(messages, next)
		default:
			return messages
		}
	}
}

// agreeWithNetHTTP compares the messages that both m and read accept.
func agreeWithNetHTTP(t *testing.T, m *Machine, wire string, read func(*bufio.Reader) (start string, body io.Reader, _ error)) {
	offset := 0
	for i, ours := range frameAll(m, wire) {
		source := strings.NewReader(strings.TrimLeft(wire[offset:], CRLF))
		r := bufio.NewReader(source)
		start, content, err := read(r)
		if err != nil {
			return
		}
		body, err := io.ReadAll(content)
		if err != nil {
			return
		}
		offset = len(wire) - source.Len() - r.Buffered()
		if theirs := (framed{start, string(body), offset}); ours != theirs {
			t.Fatalf("message %d of %q:\n    ours %+v\nnet/http %+v", i, wire, ours, theirs)
		}
	}
}

func FuzzRequestsEndWhereNetHTTPEndsThem(f *testing.F) {
	for _, wire := range allWires() {
		f.Add(wire + get + CRLF)
	}
	f.Fuzz(func(t *testing.T, wire string) {
		agreeWithNetHTTP(t, new(Machine), wire, func(r *bufio.Reader) (string, io.Reader, error) {
			req, err := http.ReadRequest(r)
			if err != nil {
				return "", nil, err
			}
			return req.Method + " " + req.RequestURI, req.Body, nil
		})
	})
}

func FuzzResponsesEndWhereNetHTTPEndsThem(f *testing.F) {
	for _, wire := range []string{
		"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;a=b\r\nx\r\n0\r\nSum: 1\r\n\r\n",
		"HTTP/1.1 200 OK\r\nA: b\r\n Content-Length: 2\r\nContent-Length:\r\n\t1\r\n\r\na",
		"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n",
		"HTTP/1.1 304 \r\nContent-Length: 3\r\n\r\n",
		"HTTP/1.1 204\r\nTransfer-Encoding: chunked\r\n\r\n",
		"HTTP/1.0 200 OK\nConnection: keep-alive\n\nuntil the close",
	} {
		f.Add(wire+wire, false, uint(20))
		f.Add(wire+wire, true, uint(40))
	}
	f.Fuzz(func(t *testing.T, wire string, toHead bool, cut uint) {
		asked := &http.Request{Method: http.MethodGet}
		if toHead {
			asked.Method = http.MethodHead
		}
		machine := func() *Machine { return &Machine{Responses: true, NoBody: toHead} }
		agreeWithNetHTTP(t, machine(), wire, func(r *bufio.Reader) (string, io.Reader, error) {
			resp, err := http.ReadResponse(r, asked) //nolint:bodyclose // it lies in memory
			if err != nil {
				return "", nil, err
			}
			if !resp.ProtoAtLeast(1, 1) && strings.Contains(strings.ToLower(wire), "chunked") {
				return "", nil, errCodingInOld // net/http leaves such chunks undecoded
			}
			return fmt.Sprint(resp.StatusCode), resp.Body, nil
		})
		cut %= uint(len(wire) + 1)
		if whole, inTwo := fmt.Sprint(transcript(machine(), wire)), fmt.Sprint(transcript(machine(), wire[:cut], wire[cut:])); whole != inTwo {
			t.Fatalf("%q cut at %d:\n  cut %q\nwhole %q", wire, cut, inTwo, whole)
		}
	})
}

// Whatever the data, it comes back as it was encoded, and no extension moves its end.
func FuzzChunksCarryTheirData(f *testing.F) {
	f.Add("0\r\n\r\nGET / HTTP/1.1\r\n", "", uint8(4))
	f.Add("data", ` ; a = b;c="d;\""`, uint8(0))
	f.Add("data", `;a="open`, uint8(200))
	f.Fuzz(func(t *testing.T, data, extension string, size uint8) {
		if strings.Contains(extension, CRLF) || strings.TrimLeft(extension, "0123456789abcdefABCDEF") != extension {
			return // it would be part of the data, or of the size
		}
		wire := []byte(chunked)
		for rest := data; rest != ""; {
			n := min(len(rest), int(size)+1)
			wire = AppendChunkSize(wire, n)
			wire = append(wire[:len(wire)-len(CRLF)], extension+CRLF+rest[:n]+CRLF...)
			rest = rest[n:]
		}
		wire = append(wire, LastChunk+CRLF...)
		got := frameAll(new(Machine), string(wire))
		if len(got) == 0 && extension != "" {
			return
		}
		if len(got) != 1 || got[0] != (framed{"POST /", data, len(wire)}) || (data != "" && strings.ContainsAny(extension, "\r\n\x00")) {
			t.Fatalf("%q gives %+v", wire, got)
		}
	})
}

// A machine that has read a request before takes the short way through the next head, if
// it can. A new one, run step by step, shows what must come of it.
func FuzzTheShortWayAgreesWithTheSteps(f *testing.F) {
	for _, wire := range allWires() {
		f.Add(wire, uint8(0), uint8(0))
	}
	for _, controls := range []string{
		"", "host: a\r\n", "Connection: Keep-Alive\r\n", "Connection: close\r\n", "Content-Length: 12\r\n",
		"content-length: 1x\r\n", "Content-Length: 1\r\nContent-Length: 2\r\n", "Content-Digest: 1\r\n",
		"Expect: 100-continue\r\nContent-Length: 1\r\n", "Transfer-Encoding: chunked\r\n", "A: 1\r\nB: 2\r\n",
	} {
		for _, line := range []string{"GET /", "HEAD /a/.b?c", "POST /%2e#d", "CONNECT /a"} {
			for _, host := range []string{"Host: a\r\n", "Host: a/\r\n", "Host: \r\n", ""} {
				wire := line + " HTTP/1.1\r\n" + host + controls + CRLF
				f.Add(wire, uint8(0), uint8(0))
				f.Add(wire, uint8(len(wire)-1), uint8(0))
				f.Add(wire, uint8(len(wire)), uint8(2))
			}
		}
	}
	earlier := "POST /a HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n" + strings.Repeat("A: b\r\n", 16) + CRLF
	f.Fuzz(func(t *testing.T, wire string, maxHeadSize, maxFields uint8) {
		var used, fresh Machine
		if messages := frameAll(&used, earlier); len(messages) != 1 {
			t.Fatalf("the earlier request gives %v", messages)
		}
		fresh.Head.Fields = make([]fields.Field, 0, cap(used.Head.Fields))
		outcome := func(m *Machine, next func([]byte) (Event, int, error)) string {
			m.MaxHeadSize = int(maxHeadSize)
			m.MaxFields = int(maxFields)
			in := []byte(wire + strings.Repeat(CRLF, 32))[:len(wire)] // what lies past the end must not count
			event, n, err := next(in)
			if event != GotHead {
				return fmt.Sprint(event, n, err)
			}
			return fmt.Sprintf("%d %+v %d %d", n, m.Head, m.state, m.Remaining())
		}
		if got, want := outcome(&used, used.Next), outcome(&fresh, fresh.steps); got != want {
			t.Fatalf("%q:\n got %s\nwant %s", wire, got, want)
		}
	})
}
