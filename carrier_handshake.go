package tine

import (
	"errors"
	"os"
)

// The two sides of a handshake take turns, and a busy server can use up ReadHeaderTimeout
// by itself. So each of its few turns leaves the client a part of that time.

// answerDue returns the soonest that a client may time out after the server's turn.
func (svc *service) answerDue() instant { return svc.clock.exact() + svc.headTimeout/5 }

// allowAnswer comes before each write.
func (t *carrier) allowAnswer() {
	due := instant(t.handshakeDue.Load())
	if due == 0 || t.service.closingIdle.Load() {
		return
	}
	if later := t.service.answerDue(); later > due {
		_ = t.Conn.SetDeadline(t.service.clock.deadline(later)) // a closed connection fails the write too
	}
}

// readHandshake looks once more after a timeout.
func (t *carrier) readHandshake(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) || t.lookedAgain {
		return n, err
	}
	t.lookedAgain = true
	clock := t.service.clock
	_ = t.SetReadDeadline(clock.deadline(clock.refresh() + lastLook)) // a closed connection fails the read too
	return t.Conn.Read(p)
}
