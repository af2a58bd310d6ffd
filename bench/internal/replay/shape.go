// Package replay measures a server without the kernel: it hands Serve a listener
// whose connections read their requests from memory and discard the answers.
package replay

import (
	"fmt"
	"strings"

	"github.com/tinehttp/tine/bench/internal/site"
)

// A Shape says how requests are spread over connections.
type Shape struct {
	Name    string
	PerConn int // requests on each connection
	Clients int // the most connections that are open at once
	Headers []string
}

var fourHeaders = []string{"Host: localhost", "User-Agent: bench/1.0", site.AcceptText, "Connection: keep-alive"}

// Plain holds the shapes whose requests have four headers, named PerConn x Clients.
var Plain = []Shape{
	plain(10_000, 1), plain(10, 1), plain(2, 1), plain(1, 1),
	plain(10_000, 1000), plain(10, 1000), plain(2, 1000), plain(1, 1000),
}

// Browser is the shape in which the parsing of headers weighs most.
var Browser = Shape{"browser", 10_000, 1, site.BrowserHeaders}

// Shapes holds them all.
var Shapes = append([]Shape{Browser}, Plain...)

func plain(perConn, clients int) Shape {
	return Shape{fmt.Sprintf("%dx%d", perConn, clients), perConn, clients, fourHeaders}
}

func (s Shape) request() []byte {
	return fmt.Appendf(nil, "GET %s HTTP/1.1\r\n%s\r\n\r\n", site.PathHello, strings.Join(s.Headers, "\r\n"))
}
