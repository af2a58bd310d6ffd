package h2server

import (
	"sync"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http2"
)

// A batch is the memory for one call of OnReadable, in one piece so that the call uses a
// pool only once. A handler that blocks does not keep it.
type batch struct {
	// The connection borrows these on the loop. Each may be nil.
	spares *Stream
	output []byte
	worker *worker

	builder fields.Builder
	scratch http2.Scratch
	input   [31 << 10]byte // so that the whole takes 32 KiB
}

func (c *conn) batches() *sync.Pool {
	if c.onLoop {
		return &c.server.loopBatches
	}
	return &c.server.otherBatches
}

// newBatch needs no lock.
func (c *conn) newBatch() *batch {
	b, _ := c.batches().Get().(*batch)
	if b == nil {
		b = new(batch)
		b.builder.Major = 2
		b.builder.MaxSize = c.config.MaxHeadSize
		b.builder.MaxFields = c.config.MaxFields
	}
	return b
}

// beginBatch comes before the first input of a call.
func (c *conn) beginBatch(b *batch) {
	c.batch = b
	b.builder.Local = c.local
	if !c.onLoop {
		return
	}
	c.grantCredit()
	if c.spares == nil {
		c.spares = b.spares
		b.spares = nil
	}
	if c.pending == nil {
		c.pending = b.output
		b.output = nil
	}
}

// endBatch charges for what is left of the batch's requests, and leaves that to other goroutines.
func (c *conn) endBatch() {
	b := c.batch
	if c.onLoop && b.spares == nil {
		b.spares = c.spares
		c.spares = nil
	}
	if len(c.pending) == 0 {
		if c.onLoop && b.output == nil && cap(c.pending) <= fullOutput {
			b.output = c.pending
		} else {
			buffers.Put(c.pending)
		}
		c.pending = nil
	}
	c.endCredit()
	c.releaseSpares()
	c.batch = nil
	c.inline = nil
	b.builder.Forget()
	c.batches().Put(b)
	c.startWorkerIfNeeded()
}

// detachInline ends a batch whose worker is still running, and makes that an ordinary one.
func (c *conn) detachInline() {
	c.batch.worker = nil
	c.endBatch()
}
