package fasthttp

import (
	"bufio"
	"context"
	"net"
	"sync"
	"time"

	"github.com/tinehttp/tine/client"
)

// A clientConn is a pooled connection that a RoundTripper has borrowed.
type clientConn struct{ loan client.Loan }

// Conn returns the connection, which is good until it is released or closed.
func (cc *clientConn) Conn() net.Conn { return cc.loan.Conn() }

// CreatedTime returns when the connection was made.
func (cc *clientConn) CreatedTime() time.Time { return cc.loan.Opened() }

// LastUseTime returns when its last exchange ended.
func (cc *clientConn) LastUseTime() time.Time { return cc.loan.LastUsed() }

// AcquireConn lends a connection of the pool, within reqTimeout unless that is zero.
// The caller ends the loan with ReleaseConn or CloseConn. Without a WriteTimeout, a TLS
// handshake is left to the first write, under the caller's deadlines.
func (c *HostClient) AcquireConn(reqTimeout time.Duration, _ bool) (*clientConn, error) { //nolint:revive // the type is unexported in this API
	ctx := context.Background()
	if reqTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reqTimeout)
		defer cancel()
	}
	loan, err := c.core().Borrow(ctx, c.IsTLS, "")
	if err != nil {
		_, err = c.translate(err)
		return nil, err
	}
	if c.IsTLS && c.WriteTimeout > 0 {
		ctx, cancel := context.WithTimeout(ctx, c.WriteTimeout)
		defer cancel()
		if err := loan.Handshake(ctx); err != nil {
			loan.Discard()
			if isDeadline(err) {
				err = ErrTLSHandshakeTimeout
			}
			return nil, err
		}
	}
	return &clientConn{loan}, nil
}

// ReleaseConn puts back a connection whose response has been read to its end.
func (c *HostClient) ReleaseConn(cc *clientConn) { cc.loan.Return() }

// CloseConn closes a borrowed connection.
func (c *HostClient) CloseConn(cc *clientConn) { cc.loan.Discard() }

var loanReaders, loanWriters sync.Pool

// AcquireReader returns a reader of conn, of ReadBufferSize or else 4 KiB.
func (c *HostClient) AcquireReader(conn net.Conn) *bufio.Reader {
	size := positiveOr(c.ReadBufferSize, 4<<10)
	if br, ok := loanReaders.Get().(*bufio.Reader); ok && br.Size() == size {
		br.Reset(conn)
		return br
	}
	return bufio.NewReaderSize(conn, size)
}

// ReleaseReader recycles a reader from AcquireReader.
func (c *HostClient) ReleaseReader(br *bufio.Reader) {
	br.Reset(nil)
	loanReaders.Put(br)
}

// AcquireWriter returns a writer to conn.
func (c *HostClient) AcquireWriter(conn net.Conn) *bufio.Writer {
	if bw, ok := loanWriters.Get().(*bufio.Writer); ok {
		bw.Reset(conn)
		return bw
	}
	return bufio.NewWriter(conn)
}

// ReleaseWriter recycles a writer from AcquireWriter, without flushing it.
func (c *HostClient) ReleaseWriter(bw *bufio.Writer) {
	bw.Reset(nil)
	loanWriters.Put(bw)
}
