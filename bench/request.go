package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	requestTimeout = 8 * time.Second
	bodyFiller     = "x"
)

// A request is what a client sends, with the answer that every server must give.
type request struct {
	kind     string // labels its p99 in the report
	target   string
	headers  []string
	bodySize int // 0 makes a GET, more a POST
	pipeline int // requests in each write; 0 means no pipelining

	wantType string
	wantBody string
}

func (r request) pipelined(depth int) request {
	r.pipeline = depth
	return r
}

func (r request) wire() string {
	head := r.target + " HTTP/1.1\r\n" + strings.Join(r.headers, "\r\n")
	if r.bodySize == 0 {
		return "GET " + head + "\r\n\r\n"
	}
	return fmt.Sprintf("POST %s\r\nContent-Length: %d\r\n\r\n%s", head, r.bodySize, strings.Repeat(bodyFiller, r.bodySize))
}

// send makes the request once and returns the answer, which must have status 200.
func (r request) send(conn net.Conn) (contentType, body string, err error) {
	if err := conn.SetDeadline(time.Now().Add(requestTimeout)); err != nil {
		return "", "", err
	}
	if _, err := io.WriteString(conn, r.wire()); err != nil {
		return "", "", err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "", "", fmt.Errorf("read the answer to %s: %w", r.target, err)
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	if err != nil {
		return "", "", fmt.Errorf("read the answer to %s: %w", r.target, err)
	}
	if resp.StatusCode != http.StatusOK {
		return "", "", fmt.Errorf("%s answered %s: %.100q", r.target, resp.Status, content)
	}
	return resp.Header.Get("Content-Type"), string(content), nil
}

// check makes the request once and compares the answer, which wrk never does.
func (r request) check(conn net.Conn) error {
	contentType, body, err := r.send(conn)
	if err != nil {
		return err
	}
	return r.compare(contentType, body)
}

func (r request) compare(contentType, body string) error {
	if contentType != r.wantType || body != r.wantBody {
		return fmt.Errorf("%s answered %d bytes of %q, %.100q; want %d bytes of %q, %.100q",
			r.target, len(body), contentType, body, len(r.wantBody), r.wantType, r.wantBody)
	}
	return nil
}
