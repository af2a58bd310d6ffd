package h1server_test

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

// A scriptedConn is a connection whose input is fixed beforehand, so that nothing waits.
type scriptedConn struct {
	input io.Reader
	mu    sync.Mutex // a timer may send held answers
	out   bytes.Buffer
}

func (c *scriptedConn) Read(p []byte) (int, error) { return c.input.Read(p) }

func (c *scriptedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Write(p)
}

func (*scriptedConn) Close() error                     { return nil }
func (*scriptedConn) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (*scriptedConn) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (*scriptedConn) SetDeadline(time.Time) error      { return nil }
func (*scriptedConn) SetReadDeadline(time.Time) error  { return nil }
func (*scriptedConn) SetWriteDeadline(time.Time) error { return nil }

// serveInput serves input as one connection, and returns all that was sent.
func serveInput(server *tine.Server, input io.Reader) *bufio.Reader {
	conn := &scriptedConn{input: input}
	_ = server.ServeConn(conn) // a refusal shows in the output
	return bufio.NewReader(&conn.out)
}

// nextFinal reads a whole response, past any interim ones.
func nextFinal(output *bufio.Reader, method string) (st.Response, error) {
	for {
		resp, err := http.ReadResponse(output, &http.Request{Method: method}) //nolint:bodyclose // it lies in memory
		if err != nil {
			return st.Response{}, err
		}
		body, err := io.ReadAll(resp.Body)
		if resp.StatusCode >= 200 {
			return st.Response{Response: resp, Text: string(body)}, err
		}
	}
}

// A pieceReader gives at most size bytes at a time.
type pieceReader struct {
	io.Reader
	size int
}

func (r pieceReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), r.size)]) }
