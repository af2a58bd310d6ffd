package client_test

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/tinehttp/tine/client"
)

const (
	status200 = "HTTP/1.1 200 OK\r\n"
	sized     = "Content-Length: 5\r\n\r\nhello"
	inChunks  = "Transfer-Encoding: chunked\r\n\r\n"
	chunks    = "5\r\nhello\r\n0\r\n\r\n"
)

func gzipped(text string) string {
	var encoded strings.Builder
	w := gzip.NewWriter(&encoded)
	must(io.WriteString(w, text))
	w.Close()
	return encoded.String()
}

func coded(coding, body string) string {
	return fmt.Sprintf("%sContent-Encoding: %s\r\nContent-Length: %d\r\n\r\n%s", status200, coding, len(body), body)
}

// Each of these says hello, and leaves no doubt about where it ends.
var plainReplies = map[string]string{
	"no reason":         "HTTP/1.1 200\r\n" + sized,
	"empty reason":      "HTTP/1.1 200 \r\n" + sized,
	"spaced status":     "HTTP/1.1   200   OK  \r\n" + sized,
	"Latin-1 reason":    "HTTP/1.1 200 Tr\xe8s bien\r\n" + sized,
	"status 999":        "HTTP/1.1 999 Denied\r\n" + sized,
	"HTTP/1.0":          "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + sized,
	"LF throughout":     "HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
	"odd values":        status200 + "A:b\r\nB:\r\nC:\t\xe9 \t\r\nx_y.z: 1\r\n" + sized,
	"padded length":     status200 + "content-length:  005 \r\n\r\nhello",
	"repeated length":   status200 + "Content-Length: 5\r\n" + sized,
	"loud chunks":       status200 + "TRANSFER-ENCODING:  Chunked \r\n\r\n0005;a=b\r\nhello\r\n000\r\nSum: 1\r\n\r\n",
	"many interims":     strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 200) + status200 + sized,
	"unasked 100":       "HTTP/1.1 100 Continue\r\nContent-Length: 0\r\n\r\n" + status200 + sized,
	"large head":        status200 + strings.Repeat("Policy: "+strings.Repeat("x", 90_000)+"\r\n", 3) + sized,
	"many fields":       status200 + strings.Repeat("Set-Cookie: a=b\r\n", 4000) + sized,
	"gzip":              coded("GZip", gzipped("hello")),
	"identity":          coded("identity", "hello"),
	"no coding":         coded("none", "hello"),
	"empty coding":      coded("", "hello"),
	"Expect and Host":   status200 + "Expect: nothing\r\nHost: a b\r\nHost: c\r\n" + sized,
	"malformed idle":    status200 + "Keep-Alive: timeout=, max\r\n" + sized,
	"unused Trailer":    status200 + "Trailer: Sum\r\n" + sized,
	"unasked Upgrade":   status200 + "Upgrade: h2,h2c\r\nConnection: Upgrade\r\n" + sized,
	"redirect, nowhere": "HTTP/1.1 302 Found\r\n" + sized,
}

// Each of these says hello too, but another recipient could read it otherwise.
var ambiguousReplies = map[string]string{
	"HTTP/2.0":              "HTTP/2.0 200 OK\r\n" + sized,
	"control in reason":     "HTTP/1.1 200 O\x01K\r\r\n" + sized,
	"LF after CRLF":         status200 + "A: b\nContent-Length: 5\n\nhello",
	"CRLF after LF":         "HTTP/1.1 200 OK\n" + sized,
	"LF at the end":         status200 + "Content-Length: 5\r\n\nhello",
	"fold":                  status200 + "A: b\r\n Content-Length: 2\r\n" + sized,
	"space before colon":    status200 + "A : b\r\n" + sized,
	"space in name":         status200 + "A: b\r\nPowered By: c\r\n d\r\n" + sized,
	"spaced length":         status200 + "Content-Length : 2\r\n" + sized,
	"spaced coding":         status200 + "Transfer-Encoding : chunked\r\n" + sized,
	"length, then chunks":   status200 + "Content-Length: 2\r\n" + inChunks + chunks,
	"chunks, then length":   status200 + "Transfer-Encoding: chunked\r\nContent-Length: 99\r\n\r\n" + chunks,
	"coding in HTTP/1.0":    "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nTransfer-Encoding: identity\r\n" + sized,
	"padded size":           status200 + inChunks + "5  \r\nhello\r\n0\t\r\n\r\n",
	"empty extension":       status200 + inChunks + "5;\r\nhello\r\n0\r\n\r\n",
	"malformed extension":   status200 + inChunks + "5;a=\"b c=/\r\nhello\r\n0;;\r\n\r\n",
	"sloppy trailer":        status200 + inChunks + "5\r\nhello\r\n0\r\nA : b\nC d: e\r\n f\r\n\r\n",
	"interim with a length": "HTTP/1.1 103 Early Hints\r\nContent-Length: 3\r\n\r\n" + status200 + sized,
	"sloppy interim":        "HTTP/1.1 100 Continue\r\n\n" + status200 + sized,
	"more than its length":  status200 + sized + "\r\n",
}

// answering is a dialler whose connections give one reply and end.
func answering(reply string) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			p := &peer{Conn: far, in: bufio.NewReader(far)}
			p.head()
			p.say(reply)
		}()
		return near, nil
	}
}

// readAsNetHTTPDoes reports whether net/http reads reply, and if so demands the same of the client.
func readAsNetHTTPDoes(t *testing.T, reply string) bool {
	t.Helper()
	transport := &http.Transport{DialContext: answering(reply), DisableKeepAlives: true}
	theirs, err := transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://h.test/", nil)))
	if err != nil {
		return false
	}
	defer theirs.Body.Close()
	body, err := io.ReadAll(theirs.Body)
	// curl refuses the first, and decodes the chunks that net/http leaves in the second.
	if err != nil || theirs.StatusCode < 200 || (!theirs.ProtoAtLeast(1, 1) && chunkedField.MatchString(reply)) {
		return false
	}
	for _, streamed := range []bool{false, true} {
		c := &client.Client{Dial: answering(reply), Proxy: client.ProxyURL(nil), Decompress: true, MaxConnAge: 1}
		ours := &client.Response{StreamBody: streamed}
		if err := c.Do(t.Context(), request("GET", "http://h.test/", ""), ours); err != nil {
			t.Errorf("%.300q: %v", reply, err)
			continue
		}
		content, err := readBody(ours)
		if err != nil || ours.StatusCode() != theirs.StatusCode || !bytes.Equal(content, body) {
			t.Errorf("%.300q: got %d %q (%v), want %d %q", reply, ours.StatusCode(), content, err, theirs.StatusCode, body)
		}
		for name, values := range theirs.Header {
			want := strings.Fields(values[0])
			if !httpguts.ValidHeaderFieldName(name) || name == "Content-Length" {
				continue
			}
			if !slices.ContainsFunc(ours.Header.PeekAll(name), func(v []byte) bool { return slices.Equal(strings.Fields(string(v)), want) }) {
				t.Errorf("%.300q: %s is %q, want %q", reply, name, ours.Header.PeekAll(name), values)
			}
		}
	}
	return true
}

func readBody(resp *client.Response) ([]byte, error) {
	if resp.IsBodyStream() {
		return io.ReadAll(resp.BodyStream())
	}
	return resp.Body(), nil
}

var chunkedField = regexp.MustCompile(`(?is)transfer-encoding:.*chunked`)

func TestMalformedResponsesAreReadAsNetHTTPReadsThem(t *testing.T) {
	for _, replies := range []map[string]string{plainReplies, ambiguousReplies} {
		for name, reply := range replies {
			if !readAsNetHTTPDoes(t, reply) {
				t.Errorf("%s: net/http does not read it", name)
			}
		}
	}
}

func TestMutatedResponsesAreReadAsNetHTTPReadsThem(t *testing.T) {
	var seeds []string
	for _, replies := range []map[string]string{plainReplies, ambiguousReplies} {
		for _, reply := range replies {
			if len(reply) < 200 {
				seeds = append(seeds, reply)
			}
		}
	}
	slices.Sort(seeds)
	pieces := []string{
		"", " ", "\t", "\r", "\n", "\r\n", ":", ";", ",", "\"", "0", "1", "+", "a", "\x00", "\x7f", "\xff",
		"Content-Length: 5\r\n", "Transfer-Encoding: chunked\r\n", "Connection: close\r\n", "HTTP/1.1 204 No\r\n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	compared := 0
	for range 5000 {
		reply := seeds[random.IntN(len(seeds))]
		for range 1 + random.IntN(2) {
			at := random.IntN(len(reply))
			reply = reply[:at] + pieces[random.IntN(len(pieces))] + reply[at+random.IntN(2):]
		}
		if readAsNetHTTPDoes(t, reply) {
			compared++
		}
	}
	if compared < 1000 {
		t.Errorf("net/http read only %d of the responses", compared)
	}
}

func TestOnlyAnUnambiguousResponseKeepsItsConnection(t *testing.T) {
	for kept, replies := range []map[string]string{ambiguousReplies, plainReplies} {
		for name, reply := range replies {
			url := mock(t, func(p *peer) { p.answerAll(reply) })
			for _, streamed := range []bool{false, true} {
				c := use(t, &client.Client{Decompress: true})
				resp := &client.Response{StreamBody: streamed}
				equal(t, name, c.Do(t.Context(), request("GET", url, ""), resp), nil)
				equal(t, name+": body", string(resp.Body()), "hello")
				equal(t, name+": connections", c.Stats().Open, kept)
			}
		}
	}
	c := use(t, &client.Client{})
	fetch(t, c, "GET", mock(t, func(p *peer) { p.answerAll("HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n") }))
	equal(t, "connections after a 204 whose body may follow", c.Stats().Open, 0)
}

// A proxy that passes the fields on must not pass the ambiguity too.
func TestAmbiguousFieldsAreMended(t *testing.T) {
	for name, want := range map[string]string{
		"space before colon":  "A=b Content-Length=5",
		"space in name":       "A=b Content-Length=5",
		"spaced coding":       "Content-Length=5",
		"length, then chunks": "Transfer-Encoding=chunked",
		"coding in HTTP/1.0":  "Connection=keep-alive Content-Length=5",
	} {
		c := use(t, &client.Client{Dial: answering(ambiguousReplies[name]), Proxy: client.ProxyURL(nil)})
		resp := new(client.Response)
		resp.Header.SetNoDefaultContentType(true)
		equal(t, name, c.Do(t.Context(), request("GET", "http://h.test/", ""), resp), nil)
		var fields []string
		for name, value := range resp.Header.All() {
			if field := string(name) + "=" + string(value); field != "Connection=close" {
				fields = append(fields, field)
			}
		}
		equal(t, name, strings.Join(fields, " "), want)
	}
}

// net/http does not decode these.
func TestResponsesThatCurlDecodes(t *testing.T) {
	var bare strings.Builder
	w := must(flate.NewWriter(&bare, flate.DefaultCompression))
	must(io.WriteString(w, "hello"))
	w.Close()
	for _, reply := range []string{coded("deflate", bare.String()), coded("x-gzip", gzipped("hello")), "HTTP/1.0 200 OK\r\n" + inChunks + chunks} {
		c := use(t, &client.Client{Dial: answering(reply), Proxy: client.ProxyURL(nil), Decompress: true})
		equal(t, reply, fetch(t, c, "GET", "http://h.test/"), "hello")
		equal(t, reply, string(openStream(t.Context(), t, c, request("GET", "http://h.test/", "")).Body()), "hello")
	}
}

func TestResponseReadIsAsLenientAsTheClient(t *testing.T) {
	for _, name := range []string{"LF after CRLF", "length, then chunks", "padded size", "sloppy trailer"} {
		var resp client.Response
		equal(t, name, resp.Read(bufio.NewReader(strings.NewReader(ambiguousReplies[name]))), nil)
		equal(t, name, fmt.Sprint(string(resp.Body()), resp.ConnectionClose()), "hellotrue")
	}
}
