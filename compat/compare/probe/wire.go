package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	wireGet  = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	wirePost = "POST / HTTP/1.1\r\nHost: a\r\n"
)

// A peer is one connection to a server of its own.
type peer struct {
	net.Conn
	r *bufio.Reader
}

func start(s *fasthttp.Server) (address string) {
	if s.Logger == nil {
		s.Logger = log.New(io.Discard, "", 0)
	}
	ln := listen()
	go func() { check(s.Serve(ln)) }()
	return ln.Addr().String()
}

func dial(address string) peer {
	conn := must(net.Dial("tcp", address))
	check(conn.SetDeadline(time.Now().Add(5 * time.Second)))
	return peer{conn, bufio.NewReader(conn)}
}

func peerOf(s *fasthttp.Server) peer { return dial(start(s)) }

// ask sends wire, and describes all of the next response but its date.
func (p peer) ask(wire string) string {
	_, _ = io.WriteString(p, wire) // the response may have come before
	method, _, _ := strings.Cut(wire, " ")
	resp, err := http.ReadResponse(p.r, &http.Request{Method: method})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "silent"
	} else if err != nil {
		return "closed"
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	parts := []string{resp.Status}
	if resp.Header.Get("Date") == "" {
		parts = append(parts, "undated")
	}
	resp.Header.Del("Date")
	if resp.Header.Get("Server") == "fasthttp" {
		resp.Header.Del("Server")
	}
	for _, name := range slices.Sorted(maps.Keys(resp.Header)) {
		parts = append(parts, name+": "+strings.Join(resp.Header[name], " & "))
	}
	parts = append(parts, resp.TransferEncoding...)
	if resp.Close {
		parts = append(parts, "closes")
	}
	if len(body) > 200 {
		body = fmt.Appendf(nil, "%d bytes", len(body))
	}
	parts = append(parts, string(body))
	if len(resp.Trailer) > 0 {
		parts = append(parts, fmt.Sprint(resp.Trailer))
	}
	if err != nil {
		parts = append(parts, "cut")
	}
	return strings.Join(parts, "|")
}

// rest returns what arrives until the connection ends.
func (p peer) rest() string {
	rest, err := io.ReadAll(p.r)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return string(rest) + "|open"
	}
	return string(rest)
}
