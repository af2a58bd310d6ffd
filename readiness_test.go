package tine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tinehttp/tine"
)

func serveReadiness(t *testing.T, d driver, delay time.Duration) *site {
	server := &tine.Server{ShutdownDelay: delay}
	if server.Handler = server.ServeReadiness; server.Ready() {
		t.Error("ready before it serves")
	}
	return serve(t, d, server)
}

func TestShutdownServesOnUnreadyForItsDelay(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		const delay = 1500 * time.Millisecond
		s := serveReadiness(t, d, delay)
		kept := s.dial()
		kept.send(get("/")).expect(200, "ready\n")
		began, ended := time.Now(), make(chan error)
		go func() { ended <- s.shutdown() }()
		eventually(t, "the server is unready", func() bool { return !s.Ready() })
		for _, c := range []*client{kept, s.dial()} {
			if c.send(get("/")).expect(503, "not ready\n").Close && time.Since(began) < delay {
				t.Error("the drain began within the delay")
			}
			c.Close()
		}
		if err := await(t, "Shutdown", ended); err != nil || time.Since(began) < delay {
			t.Errorf("Shutdown gave %v after %v", err, time.Since(began))
		}
	})
}

func TestTheContextOfShutdownCutsItsDelayShort(t *testing.T) {
	s := serveReadiness(t, onLoop, time.Hour)
	c := s.dial()
	c.send(get("/")).expect(200, "ready\n")
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := s.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	c.expectClosed() // and the clean-up's Shutdown has nothing to wait for
}

func TestClosingTheListenerEndsReadiness(t *testing.T) {
	s := serveReadiness(t, onLoop, 0)
	s.dial().send(get("/")).expect(200, "ready\n")
	s.ln.Close()
	eventually(t, "the server is unready", func() bool { return !s.Ready() })
}
