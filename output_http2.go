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
}

func (f *framed) clear() { f.data, f.trailer, f.ends = f.data[:0], f.trailer[:0], false }

// part hands over all that has been gathered. Its bytes last until more is added.
func (o *output) part() http2.Part {
	part := http2.Part{Heads: o.buf, Data: o.framed.data, Trailer: o.framed.trailer, Last: o.framed.ends}
	if o.capacityChanged() {
		o.updateCapacity()
	}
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
		if stream.Starved {
			stream.Reset(http2.Overloaded)
			o.err = errNoMemory
			return
		}
		start := svc.clock.coarse()
		o.awaitClient()
		others, err := stream.AwaitTurn(o.pace.deadline(svc, start))
		o.heardClient(int64(before - len(part.Data)))
		if o.err != nil {
			return
		}
		o.pace.record(svc.pace, svc.clock.coarse()-start, others)
		busy := errors.Is(err, http2.ErrOutputBusy)
		if busy {
			o.pace.debt = 0 // the connection keeps a pace of its own
		}
		if again := (busy || others > 0) && errors.Is(err, os.ErrDeadlineExceeded) && o.pace.allows(svc.pace); !again {
			o.err = err
		}
	}
}
