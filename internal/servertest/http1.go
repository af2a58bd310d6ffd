package servertest

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

const (
	// AfterTarget is the least that a request has between its target and its empty line.
	AfterTarget = " HTTP/1.1\r\nHost: test\r\n"
	// Chunked is the field that announces a body in chunks.
	Chunked = "Transfer-Encoding: chunked"
)

// Head returns the text of a request's head. Each field is a line without its end.
func Head(method, target string, fields ...string) string {
	return method + " " + target + AfterTarget + strings.Join(append(fields, "\r\n"), "\r\n")
}

// Get returns the text of a GET request.
func Get(target string, fields ...string) string { return Head(http.MethodGet, target, fields...) }

// Post returns the text of a POST request with a Content-Length.
func Post(target, body string, fields ...string) string {
	return Head(http.MethodPost, target, append(fields, fmt.Sprint("Content-Length: ", len(body)))...) + body
}

// A Client writes raw text, and reads responses with net/http's parser.
// Its methods end the test if they fail.
type Client struct {
	net.Conn
	// R buffers Conn's input. Read from it once a response has been read.
	R *bufio.Reader
	t *testing.T
}

// A Response is what a Client has read. Text is the body, unless only the head was asked for.
type Response struct {
	*http.Response
	Text string
}

// NewClient returns a client on conn, and gives conn a deadline of Timeout.
func NewClient(t *testing.T, conn net.Conn) *Client {
	_ = conn.SetDeadline(time.Now().Add(Timeout))
	return &Client{Conn: conn, R: bufio.NewReader(conn), t: t}
}

// Send writes text, and returns c.
func (c *Client) Send(text string) *Client {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatalf("send: %v", err)
	}
	return c
}

// HalfClose ends the client's output, in TLS and beneath it, and returns c.
func (c *Client) HalfClose() *Client {
	c.t.Helper()
	type closeWriter interface{ CloseWrite() error }
	err := c.Conn.(closeWriter).CloseWrite()
	if secure, ok := c.Conn.(*tls.Conn); ok && err == nil {
		err = secure.NetConn().(closeWriter).CloseWrite()
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return c
}

// ReceiveHead reads the head of the response to a request with the given method.
func (c *Client) ReceiveHead(method string) Response {
	c.t.Helper()
	resp, err := http.ReadResponse(c.R, &http.Request{Method: method}) //nolint:bodyclose // it ends with the connection
	if err != nil {
		c.t.Fatalf("read a response: %v", err)
	}
	return Response{Response: resp}
}

// Receive reads a whole response.
func (c *Client) Receive() Response {
	c.t.Helper()
	resp := c.ReceiveHead(http.MethodGet)
	var body strings.Builder
	body.Grow(int(min(max(resp.ContentLength, 0), 16*MiB)))
	if _, err := io.Copy(&body, resp.Body); err != nil {
		c.t.Fatalf("read the body of a %d: %v", resp.StatusCode, err)
	}
	resp.Text = body.String()
	return resp
}

// Expect reads a response, which must have this status and exactly this body.
func (c *Client) Expect(status int, body string) Response {
	c.t.Helper()
	resp := c.Receive()
	if resp.StatusCode != status || resp.Text != body {
		c.t.Fatalf("got %d %.200q, want %d %.200q", resp.StatusCode, resp.Text, status, body)
	}
	return resp
}

// ExpectLast reads a response, which must have this status, contain text and announce a
// close. Then it calls ExpectClosed.
func (c *Client) ExpectLast(status int, text string) {
	c.t.Helper()
	resp := c.Receive()
	if resp.StatusCode != status || !strings.Contains(resp.Text, text) || !resp.Close {
		c.t.Fatalf("got %d %.200q (close: %v), want %d with %.200q, and a close", resp.StatusCode, resp.Text, resp.Close, status, text)
	}
	c.ExpectClosed()
}

// ExpectClosed wants the end of the input, with nothing before it and no reset. It closes c.
func (c *Client) ExpectClosed() {
	c.t.Helper()
	rest, err := io.ReadAll(c.R)
	if len(rest) > 0 || (err != nil && !errors.Is(err, io.ErrUnexpectedEOF)) {
		c.t.Fatalf("got %.200q and %v, want the connection closed", rest, err)
	}
	c.Close()
}

// ExpectText ends the test unless the next bytes of r are want.
func ExpectText(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}
