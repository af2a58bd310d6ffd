package http2

import (
	"time"

	frame "golang.org/x/net/http2"
)

// A connection ends in two steps (RFC 9113 6.8). The first GOAWAY refuses nothing. A PING
// follows it, whose answer shows that no more requests are on the wire. The second
// names the last stream, and those up to it are served to their end.
type phase uint8

const (
	staying phase = iota
	warned
	closing
)

// A Drain is how far the server has come towards its end.
type Drain uint8

// The steps of a drain.
const (
	NotDraining Drain = iota
	KeepingIdle       // the client has the idle timeout to send a first request, or to answer the PING
	ClosingIdle       // it has DrainGrace for the one, and answerWait for the other
)

// answerWait is how long the PING may take. A later request is one that the client may send again.
const answerWait = time.Second

var partingPing = [8]byte([]byte("farewell"))

type parting struct {
	phase     phase
	idleSince time.Duration
	drainSeen time.Duration
	warnedAt  time.Duration
	lastID    uint32 // of the latest stream that was accepted
	outcome   Outcome
}

// An Outcome is how a connection has ended.
type Outcome uint8

// The outcomes.
const (
	Orderly  Outcome = iota // the socket has taken all the output
	Expelled                // so it has, up to a GOAWAY for a fault of the client's
	Lost                    // output has failed or was dropped
)

// Review applies the timeouts and a drain. It follows each Receive and each Wake, and is due
// again at the time that it returns. Once it reports that the connection is over, call Finish.
func (c *Conn) Review(drain Drain) (due time.Duration, over bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.host.Now()
	due = c.leaveAt(now, drain)
	if c.phase == staying && now >= due {
		c.warn()
	}
	if c.phase == warned {
		due = c.warnedAt + answerWait
		if drain == KeepingIdle { // a client may be far away, or read only after its next request
			due = max(due, c.idleEnd(now))
		}
		if now >= due {
			c.closeToNewStreams()
		}
	}
	if c.phase == closing {
		due = now + c.limits.IdleTimeout
	}
	if began := c.block.began; began != 0 {
		if due = min(due, began+c.limits.HeadTimeout); now >= began+c.limits.HeadTimeout {
			c.endInput()
		}
	}
	c.summonIfNeeded()
	return due, c.stage == inputEnded || (c.phase == closing && len(c.streams) == 0)
}

func (c *Conn) leaveAt(now time.Duration, drain Drain) time.Duration {
	switch {
	case drain != NotDraining && c.accepted > 0:
		return now
	case drain == ClosingIdle: // some clients give up on a connection that goes away before their first request
		if c.drainSeen == 0 {
			c.drainSeen = now
		}
		return c.drainSeen + c.limits.DrainGrace
	}
	return c.idleEnd(now)
}

// idleEnd returns the soonest that the idle timeout can be over.
func (c *Conn) idleEnd(now time.Duration) time.Duration {
	if len(c.streams) == 0 {
		return c.idleSince + c.limits.IdleTimeout
	}
	return now + c.limits.IdleTimeout
}

// GoAway has the client open no more streams here, and the connection end after the last.
func (s *Stream) GoAway() {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == staying {
		c.warn()
		c.host.Wake()
	}
}

func (c *Conn) warn() {
	c.phase, c.warnedAt = warned, c.host.Now()
	_ = c.framer.WriteGoAway(maxStreamID, frame.ErrCodeNo, nil)
	_ = c.framer.WritePing(false, partingPing)
}

func (c *Conn) closeToNewStreams() {
	if c.phase != closing {
		c.sayLast(frame.ErrCodeNo, "")
	}
}

func (c *Conn) sayLast(code frame.ErrCode, reason string) {
	c.phase = closing
	_ = c.framer.WriteGoAway(c.lastID, code, []byte(reason))
}

func (c *Conn) becameIdle() {
	c.idleSince = c.host.Now()
	if c.phase == closing {
		c.settled.Broadcast()
		c.host.Wake()
	}
}

// EndInput says that the client sends no more. If it has only shut its sending side, it
// still gets the responses that its windows allow.
func (c *Conn) EndInput(orderly bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if orderly {
		c.endInput()
	} else {
		c.lose()
	}
}

func (c *Conn) endInput() {
	c.closeToNewStreams()
	c.stage = inputEnded
	for _, s := range c.streams {
		s.cancel()
	}
}

// fail ends the connection for a fault of the client's, and tells it why.
func (c *Conn) fail(f *fault) {
	c.sayLast(f.code, f.reason)
	c.outcome = Expelled
	c.abortAll()
}

// lose ends a connection that can carry nothing more.
func (c *Conn) lose() {
	c.recycle(c.pending)
	c.pending, c.outcome = nil, Lost
	c.settled.Broadcast()
	c.abortAll()
}

func (c *Conn) abortAll() {
	c.phase, c.stage, c.failed = closing, inputEnded, true
	for _, s := range c.streams {
		s.abort()
	}
}

// Finish waits until all that can be sent has been.
func (c *Conn) Finish() Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.summonIfNeeded()
	for len(c.streams) > 0 || c.writing || len(c.pending) > 0 {
		c.settled.Wait()
	}
	c.failed = true
	c.partial, c.block.gathered = nil, nil
	c.Memory.Close()
	return c.outcome
}

// AwaitHandlers follows Finish, and waits until no stream is being served.
func (c *Conn) AwaitHandlers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.serving > 0 {
		c.settled.Wait()
	}
}
