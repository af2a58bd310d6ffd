package tine

import (
	"errors"
	"os"

	"github.com/tinehttp/tine/internal/http2"
)

// framed is the output of an HTTP/2 stream that follows its heads, which are in output.buf.
type framed struct {
	data    []byte
	trailer []byte
	ends    bool

	owner   *session
	charged bool // for waiting
}

func (f *framed) clear() { f.data, f.trailer, f.ends = f.data[:0], f.trailer[:0], false }

// part hands over all that has been gathered. Its bytes last until more is added.
func (o *output) part() http2.Part {
	part := http2.Part{Heads: o.buf, Data: o.framed.data, Trailer: o.framed.trailer, Last: o.framed.ends}
	o.flushes++
	o.buf = o.buf[:0]
	o.framed.clear()
	return part
}

// sendFramed is send for a stream.
func (o *output) sendFramed(tail []byte) error {
	o.stopHolding()
	part := o.part()
	if len(part.Heads)+len(part.Data) > 0 || part.Last {
		o.sendPart(&part)
	}
	if len(tail) > 0 {
		o.sendPart(&http2.Part{Data: tail})
	}
	o.c.stream.Flush()
	return o.err
}

// sendPart waits for the client as the pace allows. A failure is left in o.err.
func (o *output) sendPart(part *http2.Part) {
	svc, stream := o.c.service, o.c.stream
	if o.err == nil && o.pace.overdue() {
		o.err = os.ErrDeadlineExceeded
	}
	for o.err == nil {
		before := len(part.Data)
		all, err := stream.Send(part)
		o.pace.record(svc.pace, 0, int64(before-len(part.Data)))
		if o.err = err; all || err != nil {
			return
		}
		if !o.affordWait(len(part.Data)) {
			stream.Reset(http2.Overloaded)
			o.err = errNoMemory
			return
		}
		start := svc.clock.coarse()
		others, err := stream.AwaitTurn(o.pace.deadline(svc, start))
		o.pace.record(svc.pace, svc.clock.coarse()-start, others)
		if errors.Is(err, http2.ErrOutputBusy) {
			o.pace.debt = 0 // the connection keeps a pace of its own
		} else if others == 0 {
			o.err = err
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || !o.pace.allows(svc.pace) {
			o.err = err
		}
	}
}

// affordWait charges a stream that has to wait to send size bytes, once. Only a GET or a
// HEAD that holds no memory yet is refused, since it has had no effect.
func (o *output) affordWait(size int) bool {
	if o.framed.charged {
		return true
	}
	s := o.framed.owner
	memory := &s.service.server.memory
	if (s.request.isGet || s.request.isHead) && s.memory.held.Load() == 0 && !memory.hasRoom(&s.memory, s.service.maxBuffered) {
		return false
	}
	memory.charge(&s.memory, int64(waitingStreamSize+2*min(size, outputSize))) // where they came from, and their copy
	o.framed.charged = true
	return true
}
