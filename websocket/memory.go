package websocket

import (
	"errors"
	"io"
	"net"
	"net/netip"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/msgops"
)

const (
	firstBufferSize = 512
	// readSize keeps reads short, since the budget sees a client's progress only between them.
	readSize = 16 << 10
)

var errNoMemory = errors.New("websocket: the server has no memory for the message (MaxBufferedBytes)")

// A collector gathers messages within the server's memory budget.
type collector struct {
	wire    *wireConn
	ip      netip.Addr
	account limit.Account
	memory  *limit.Reservation // nil without a server
	waiting limit.Wait
}

// newCollector must be called by the request's handler.
func newCollector(ctx *tine.RequestCtx, wire *wireConn) *collector {
	c := &collector{wire: wire}
	if request := msgops.Reservation(&ctx.Request); request != nil {
		remote, _ := ctx.RemoteAddr().(*net.TCPAddr)
		c.ip = remote.AddrPort().Addr()
		c.memory = new(limit.Reservation)
		c.account.Init(request.Budget(), c)
		c.memory.Init(&c.account)
	}
	return c
}

// ClientIP implements limit.Client.
func (c *collector) ClientIP() netip.Addr { return c.ip }

// Interrupt implements limit.Interrupter.
func (c *collector) Interrupt() { c.wire.closeNow() }

// readAll charges a message while it arrives. A whole one is the handler's.
func (c *collector) readAll(r io.Reader) ([]byte, error) {
	if c.memory == nil {
		return io.ReadAll(r)
	}
	defer c.memory.Release()
	var buf []byte
	for {
		if len(buf) == cap(buf) {
			more := max(len(buf)/2, firstBufferSize)
			if !c.memory.Reserve(int64(more)) {
				return nil, errNoMemory
			}
			buf = append(make([]byte, 0, len(buf)+more), buf...)
		}
		c.waiting.Begin(c.memory, 0, c)
		n, err := r.Read(buf[len(buf):min(len(buf)+readSize, cap(buf))])
		buf = buf[:len(buf)+n]
		switch evicted := c.waiting.End(int64(n)); {
		case evicted:
			return nil, errNoMemory
		case err == io.EOF:
			return buf, nil
		case err != nil:
			return nil, err
		}
	}
}
