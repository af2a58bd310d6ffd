package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tinehttp/tine/bench/internal/site"
)

// A clientConn is this program's own connection to a server, for checking answers and for staying idle.
type clientConn struct {
	socket    *net.TCPConn
	roundTrip roundTripFunc
}

// A roundTripFunc sends a request and reads the head of the response.
type roundTripFunc func(request) (*http.Response, error)

// connect opens a connection in the protocol that the server was started for. The caller must call close.
func (in *instance) connect(ctx context.Context) (*clientConn, error) {
	socket, err := in.dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &clientConn{socket: socket}
	if !in.http2 {
		c.roundTrip = in.http1RoundTrip(socket)
		return c, nil
	}
	c.roundTrip, err = in.http2RoundTrip(ctx, socket)
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (in *instance) http1RoundTrip(conn net.Conn) roundTripFunc {
	if in.tls != nil {
		conn = tls.Client(conn, in.tls)
	}
	return func(r request) (*http.Response, error) {
		if _, err := io.WriteString(conn, r.wire()); err != nil {
			return nil, err
		}
		return http.ReadResponse(bufio.NewReader(conn), nil)
	}
}

func (in *instance) http2RoundTrip(ctx context.Context, conn net.Conn) (roundTripFunc, error) {
	transport := &http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		TLSClientConfig:    in.tls.Clone(),
		DisableCompression: true,
		Protocols:          new(http.Protocols),
		// No field fits in one byte, so the HPACK tables stay empty and idle-h2 measures only the rest. Zero means 4 KiB.
		HTTP2: &http.HTTP2Config{MaxDecoderHeaderTableSize: 1, MaxEncoderHeaderTableSize: 1},
	}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	client, err := transport.NewClientConn(ctx, in.scheme(), in.addr)
	if err != nil {
		return nil, err
	}
	return func(r request) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, in.url(r.target), nil)
		if err != nil {
			return nil, err
		}
		for _, f := range site.HTTP2Fields(r.headers) {
			req.Header.Add(f.Name, f.Value)
		}
		return client.RoundTrip(req)
	}, nil
}

// send makes the request once and returns the answer, which must have status 200.
func (c *clientConn) send(r request) (answer, error) {
	// A deadline would have to be lifted again, since an HTTP/2 client goes on reading.
	timeout := time.AfterFunc(requestTimeout, c.close)
	defer timeout.Stop()
	resp, err := c.roundTrip(r)
	if err != nil {
		return answer{}, fmt.Errorf("get an answer to %s within %v: %w", r.target, requestTimeout, err)
	}
	defer resp.Body.Close()
	var body strings.Builder
	if _, err := io.Copy(&body, resp.Body); err != nil {
		return answer{}, fmt.Errorf("read the answer to %s: %w", r.target, err)
	}
	if resp.StatusCode != http.StatusOK {
		return answer{}, fmt.Errorf("%s answered %s: %.100q", r.target, resp.Status, body.String())
	}
	return answer{resp.Header.Get("Content-Type"), resp.Header.Get("Content-Encoding"), body.String()}, nil
}

// check makes the request once and compares the answer, which wrk and h2load never do.
func (c *clientConn) check(r request) error {
	got, err := c.send(r)
	if err != nil {
		return err
	}
	return r.compare(got)
}

func (c *clientConn) close() {
	_ = c.socket.SetLinger(0) // a reset keeps thousands of ports out of TIME_WAIT
	c.socket.Close()
}
