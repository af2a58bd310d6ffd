package servertest

import (
	"sync"
	"time"

	"github.com/tinehttp/tine"
)

// Echo answers with the path and then the body.
func Echo(ctx *tine.RequestCtx) {
	ctx.Write(ctx.Path())
	ctx.Write(ctx.PostBody())
}

// A Gate blocks handlers until the test opens it.
type Gate struct {
	// Entered gets a value for each call of Wait.
	Entered chan struct{}

	opened chan struct{}
	once   sync.Once
}

// NewGate returns a closed Gate.
func NewGate() *Gate {
	return &Gate{Entered: make(chan struct{}, 1000), opened: make(chan struct{})}
}

// Open ends every Wait, now and later. It may be called again.
func (g *Gate) Open() { g.once.Do(func() { close(g.opened) }) }

// Wait blocks until the gate is open, or for Timeout.
func (g *Gate) Wait() {
	g.Entered <- struct{}{}
	select {
	case <-g.opened:
	case <-time.After(Timeout):
	}
}

// Handler is Echo, but a request for /wait calls Wait first.
func (g *Gate) Handler(ctx *tine.RequestCtx) {
	if string(ctx.Path()) == "/wait" {
		g.Wait()
	}
	Echo(ctx)
}
