package engine

import (
	"testing"

	"golang.org/x/sys/unix"
)

// waits plays batches, with a loop that finds nothing after each, and counts the times that it polls on.
func waits(batches int, batch func(i int) []*Conn, arrives bool) (n int) {
	b := busyPoll{clock: clock}
	for i := range batches {
		b.observe(batch(i))
		polled := false
		b.run(func() bool { polled = true; return arrives })
		if polled {
			n++
		}
	}
	return n
}

func TestOnlyANearLoneClientIsPolledFor(t *testing.T) {
	a := &Conn{tag: tag{slot: 1}, pending: queued | unix.EPOLLIN}
	b := &Conn{tag: tag{slot: 2}, pending: queued | unix.EPOLLIN}
	const batches = 10 * maxStreak
	for _, c := range []struct {
		name        string
		batch       func(i int) []*Conn
		arrives     bool
		least, most int
	}{
		{"near", func(int) []*Conn { return []*Conn{a} }, true, batches * 9 / 10, batches},
		{"distant", func(int) []*Conn { return []*Conn{a} }, false, 10, 20},
		{"two in turn", func(i int) []*Conn { return []*Conn{a, b}[i%2:][:1] }, true, 0, 0},
		{"two at once", func(int) []*Conn { return []*Conn{a, b} }, true, 0, 0},
		{"queued by the loop", func(int) []*Conn { return []*Conn{{tag: a.tag, pending: queued}} }, true, 0, 0},
		{"the listener", func(int) []*Conn { return []*Conn{{pending: queued}} }, true, 0, 0},
	} {
		if n := waits(batches, c.batch, c.arrives); n < c.least || n > c.most {
			t.Errorf("%s: polled on after %d batches, want %d to %d", c.name, n, c.least, c.most)
		}
	}
}
