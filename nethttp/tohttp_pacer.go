package nethttp

import (
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/limit"
)

// longAgo is a deadline that ends a call which is waiting.
var longAgo = time.Unix(1, 0)

// A pacer holds one direction of an httpStream to the minimum rate, and lets the memory
// budget evict the request while it waits.
//
// A deadline on the ResponseWriter would replace the http.Server's own ReadTimeout or
// WriteTimeout. So a pacer has a timer, and sets a deadline only to end a call.
type pacer struct {
	stream      *httpStream
	setDeadline func(*http.ResponseController, time.Time) error
	wait        limit.Wait

	mu       sync.Mutex
	transfer limit.Transfer
	timer    *time.Timer   // nil before the first call
	since    limit.Instant // when the call in progress began; zero between calls
	err      error         // why the call in progress and all later ones fail
}

// do runs a read or a write that may wait for the client. held is the memory of the
// response. One goroutine at a time may call it.
func (p *pacer) do(held int64, call func() (int, error)) (n int, err error) {
	if err := p.begin(); err != nil {
		return 0, err
	}
	p.wait.Begin(&p.stream.memory, held, p)
	defer func() { // also after a panic in a wrapper of the body or the writer
		if failure := p.end(int64(n)); failure != nil {
			err = failure
		}
	}()
	return call()
}

func (p *pacer) begin() error {
	clock := p.stream.service.Clock
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil && p.transfer.Overdue(clock) {
		p.err = os.ErrDeadlineExceeded
	}
	if p.err == nil {
		p.since = clock.Coarse()
		p.setTimer()
	}
	return p.err
}

// end returns why the call was cut short, or nil.
func (p *pacer) end(moved int64) error {
	evicted := p.wait.End(moved)
	service := p.stream.service
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
	}
	p.transfer.Record(service.MinRate, service.Clock.Coarse()-p.since, moved)
	p.since = 0
	if evicted {
		p.err = fields.ErrNoMemory
	}
	return p.err
}

// timeLeft returns how long the call in progress may still take, if it has a limit. It
// needs p.mu, as setTimer does.
func (p *pacer) timeLeft() (left time.Duration, limited bool) {
	service := p.stream.service
	deadline := p.transfer.Deadline(service.Clock, service.MinRate, p.since)
	return time.Until(deadline), !deadline.IsZero()
}

func (p *pacer) setTimer() {
	switch left, limited := p.timeLeft(); {
	case !limited:
	case p.timer == nil:
		p.timer = time.AfterFunc(left, p.expire)
	default:
		p.timer.Reset(left)
	}
}

// expire may run late, or for a deadline that has moved since.
func (p *pacer) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.since == 0 {
		return
	}
	if left, limited := p.timeLeft(); limited && left <= 0 {
		p.failLocked(os.ErrDeadlineExceeded)
	} else {
		p.setTimer()
	}
}

// override replaces the rate with a handler's deadline. The zero time means no bound.
func (p *pacer) override(deadline time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.transfer.Override(p.stream.service.Clock, deadline)
	if p.since != 0 {
		p.setTimer()
	}
}

// hasFailed reports whether calls fail from now on.
func (p *pacer) hasFailed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err != nil
}

// isUnrestricted reports whether a call that cannot wait is sure to be allowed.
func (p *pacer) isUnrestricted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err == nil && !p.transfer.Overridden()
}

// Interrupt implements limit.Interrupter.
func (p *pacer) Interrupt() { p.fail(fields.ErrNoMemory) }

// fail makes the call in progress and all later ones return err. Any goroutine may call it.
func (p *pacer) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failLocked(err)
}

func (p *pacer) failLocked(err error) {
	if p.err != nil {
		return
	}
	p.err = err
	if p.since != 0 {
		_ = p.setDeadline(p.stream.control(), longAgo) // if a wrapper hides the method, the call ends by itself
	}
}
