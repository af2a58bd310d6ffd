package engine

import "testing"

// waits plays batches, with a loop that finds nothing after each, and counts the times that it polls on.
func waits(batches int, batch func(i int) []task, arrives bool) (n int) {
	v := volley{clock: clock}
	for i := range batches {
		v.observe(batch(i))
		polled := false
		if v.await(func() bool { polled = true; return arrives }); polled {
			n++
		}
	}
	return n
}

func TestOnlyANearLoneClientIsPolledFor(t *testing.T) {
	a, b := task{conn: &Conn{tag: tag{slot: 1}}, events: inputEvents}, task{conn: &Conn{tag: tag{slot: 2}}, events: inputEvents}
	const batches = 10 * maxVolley
	for _, c := range []struct {
		name        string
		batch       func(i int) []task
		arrives     bool
		least, most int
	}{
		{"near", func(int) []task { return []task{a} }, true, batches * 9 / 10, batches},
		{"distant", func(int) []task { return []task{a} }, false, 10, 20},
		{"two in turn", func(i int) []task { return []task{a, b}[i%2:][:1] }, true, 0, 0},
		{"two at once", func(int) []task { return []task{a, b} }, true, 0, 0},
		{"queued by the loop", func(int) []task { return []task{{conn: a.conn}} }, true, 0, 0},
		{"the listener", func(int) []task { return []task{{}} }, true, 0, 0},
	} {
		if n := waits(batches, c.batch, c.arrives); n < c.least || n > c.most {
			t.Errorf("%s: polled on after %d batches, want %d to %d", c.name, n, c.least, c.most)
		}
	}
}
