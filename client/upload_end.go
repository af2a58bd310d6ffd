package client

import (
	"net"
	"time"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/limit"
)

// uploadGrace is how long an exchange that is over waits for its upload to end, so as to
// keep the connection.
const uploadGrace = 50 * time.Millisecond

// isOpenEnded reports whether a stream of unknown length is still being sent. Its producer
// may be waiting for the response.
func (u *upload) isOpenEnded() bool {
	return u.stream != nil && u.length == fields.Chunked && !u.isOver()
}

// isWhole waits up to uploadGrace, and reports whether the whole body has been sent.
func (u *upload) isWhole() bool {
	if u.endsInGrace() {
		return u.err == nil
	}
	return len(u.sent) > 0
}

// await waits until the whole body has been sent, or returns why it was not. Call it after
// the response is complete. Nothing else would end a blocked stream then, so WriteTimeout
// applies to its reads.
func (u *upload) await() error {
	c := u.conn
	start := clock.Now()
	defer u.timer.Stop()
	for {
		silentSince := max(start, min(limit.Instant(u.reading.Load()), clock.Now()))
		left := silentSince + c.timeouts.write - clock.Now()
		if left <= 0 {
			return errStreamSilent
		}
		u.timer.Reset(left)
		select {
		case <-u.done:
			signal(u.done)
			return u.err
		case <-u.sent:
			// Wait a moment: a stream that is longer than declared usually shows it at once.
			if u.endsInGrace() {
				return u.err
			}
			return nil
		case <-c.watcher.closed:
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

// endsInGrace reports whether the upload ends within uploadGrace.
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

// finish ends the upload when its exchange ends, and reports whether the connection can be
// reused. Afterwards the caller's request and body are no longer in use, except for a Read
// of the stream that Close does not interrupt.
func (u *upload) finish(keep bool) bool {
	if u.isOver() || (keep && u.endsInGrace()) { // a finished upload needs no abort
		<-u.done
		u.ctx = nil
		u.content = nil
		u.stream = nil
		return keep && u.err == nil
	}
	u.conn.watcher.abort(net.ErrClosed)
	u.releaseRequest()
	if u.stream == nil {
		<-u.done
	}
	return false
}
