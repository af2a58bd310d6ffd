package client

import (
	"net"
	"time"

	"github.com/tinehttp/tine/internal/fields"
)

// uploadGrace is how long an exchange that is over waits for its upload to end, so as to
// keep the connection.
const uploadGrace = 50 * time.Millisecond

// isOpenEnded reports whether the body has yet to be ended by a stream, whose producer
// may be waiting for the response.
func (u *upload) isOpenEnded() bool {
	return u.stream != nil && u.length == fields.Chunked && !u.isOver()
}

// isWhole reports whether all has been sent, or soon is.
func (u *upload) isWhole() bool {
	if u.endsInGrace() {
		return u.err == nil
	}
	return len(u.sent) > 0
}

// await waits, once the response is complete, until all has been sent, and returns why it
// was not. Nothing else would end a silent stream now, so the limit on a write applies.
func (u *upload) await() error {
	c, start := u.conn, now()
	defer u.timer.Stop()
	for {
		silentSince := max(start, min(instant(u.reading.Load()), now()))
		left := silentSince + c.timeouts.write - now()
		if left <= 0 {
			return errStreamSilent
		}
		u.timer.Reset(left)
		select {
		case <-u.done:
			signal(u.done)
			return u.err
		case <-u.sent:
			// A stream that goes on beyond its size is mostly about to show it.
			if u.endsInGrace() {
				return u.err
			}
			return nil
		case <-c.guard.closed:
			if u.isOver() {
				return u.err
			}
			return net.ErrClosed
		case <-u.timer.C:
		}
	}
}

// isOver reports whether the goroutine has ended, so that err may be read.
func (u *upload) isOver() bool {
	select {
	case <-u.done:
		signal(u.done)
		return true
	default:
		return false
	}
}

// endsInGrace reports whether the upload is over, or soon is.
func (u *upload) endsInGrace() bool {
	u.timer.Reset(uploadGrace)
	defer u.timer.Stop()
	select {
	case <-u.done:
		signal(u.done)
		return true
	case <-u.timer.C:
		return false
	}
}

// finish ends the upload with its exchange, and reports whether the connection is
// still good. Afterwards the caller's request and body are no longer in use, but for
// a Read of the stream that its Close does not end.
func (u *upload) finish(keep bool) bool {
	if u.isOver() || (keep && u.endsInGrace()) { // one that is over lets the connection end in order
		<-u.done
		u.ctx, u.content, u.stream = nil, nil, nil
		return keep && u.err == nil
	}
	u.conn.guard.abort(net.ErrClosed)
	u.letGo()
	if u.stream == nil {
		<-u.done
	}
	return false
}
