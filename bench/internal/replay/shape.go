// Package replay measures a server without the kernel: it hands Serve a listener
// whose connections read their requests from memory and discard the answers.
package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tinehttp/tine/bench/internal/site"
)

// LongConn is the number of requests on a connection whose own cost should not show.
const LongConn = 10_000

// A Shape is a request, and how its repetitions are spread over connections.
type Shape struct {
	Name    string
	PerConn int // requests on each connection
	Clients int // the most connections that are open at once
	Streams int // requests at once on an HTTP/2 connection; 0 means HTTP/1.1

	Path    string // empty means site.PathHello
	Headers []string
	Body    string // for HTTP/1.1 only; empty makes a GET, and anything else a POST
}

var fourHeaders = []string{"Host: localhost", "User-Agent: bench/1.0", site.AcceptText, "Connection: keep-alive"}

// Plain holds the shapes whose requests have four headers, named PerConn x Clients.
var Plain = []Shape{
	plain(LongConn, 1), plain(10, 1), plain(2, 1), plain(1, 1),
	plain(LongConn, 1000), plain(10, 1000), plain(2, 1000), plain(1, 1000),
}

// Browser is the shape with a browser's headers.
var Browser = Shape{Name: "browser", PerConn: LongConn, Clients: 1, Headers: site.BrowserHeaders}

// Varied holds Browser, and shapes that each differ from it in one way.
var Varied = []Shape{
	Browser,
	{Name: "post", PerConn: LongConn, Clients: 1, Path: site.PathEcho, Headers: postHeaders, Body: postBody},
	{Name: "lower", PerConn: LongConn, Clients: 1, Headers: lowerNames(site.BrowserHeaders)},
	{Name: "fields", PerConn: LongConn, Clients: 1, Path: site.PathFields, Headers: site.BrowserHeaders},
	{Name: "large", PerConn: LongConn, Clients: 1, Headers: largeHeaders()},
}

// HTTP1 holds all the shapes that use HTTP/1.1.
var HTTP1 = slices.Concat(Plain, Varied)

// HTTP2 holds all the shapes that use cleartext HTTP/2.
var HTTP2 = []Shape{
	{Name: "h2", PerConn: LongConn, Clients: 1, Streams: 32, Headers: fourHeaders},
	{Name: "h2one", PerConn: LongConn, Clients: 1, Streams: 1, Headers: fourHeaders},
	{Name: "h2fields", PerConn: LongConn, Clients: 1, Streams: 8, Path: site.PathFields, Headers: site.BrowserHeaders},
}

var (
	postHeaders = slices.Concat(site.BrowserHeaders, []string{"Origin: http://localhost", "Content-Type: " + site.TypeJSON})

	// postBody is echoed, so it holds the one answerMark of its answer.
	postBody = fmt.Sprintf(`{"title":%q,"text":%q}`, site.Hello, strings.Repeat("A line of a short comment. ", 16))
)

func plain(perConn, clients int) Shape {
	return Shape{Name: fmt.Sprintf("%dx%d", perConn, clients), PerConn: perConn, Clients: clients, Headers: fourHeaders}
}

func lowerNames(headers []string) []string {
	var lowered []string
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ":")
		lowered = append(lowered, strings.ToLower(name)+":"+value)
	}
	return lowered
}

// largeHeaders adds a long token and a gateway's fields to a browser's. The head stays within fasthttp's default 4 KiB.
func largeHeaders() []string {
	headers := slices.Clone(site.BrowserHeaders)
	headers = append(headers, "Authorization: Bearer "+strings.Repeat("eyJzdWIiOiI0ODE1MTYyMyJ9", 64))
	for i := range 27 {
		headers = append(headers, fmt.Sprintf("X-Gateway-Attribute-%d: region=eu-west; zone=%d; tier=standard", i, i))
	}
	return headers
}

func (s Shape) path() string { return cmp.Or(s.Path, site.PathHello) }

// request returns the request in HTTP/1.1.
func (s Shape) request() []byte {
	headers := strings.Join(s.Headers, "\r\n")
	if s.Body == "" {
		return fmt.Appendf(nil, "GET %s HTTP/1.1\r\n%s\r\n\r\n", s.path(), headers)
	}
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\n%s\r\nContent-Length: %d\r\n\r\n%s", s.path(), headers, len(s.Body), s.Body)
}
