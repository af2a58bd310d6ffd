package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tinehttp/tine/bench/internal/procfs"
)

// A load is steady once the server holds all its connections, they have made
// leadInWrites writes on average, and minLeadIn has passed. A handshake takes two writes.
const (
	leadInWrites = 6
	minLeadIn    = 500 * time.Millisecond
	maxLeadIn    = 10 * time.Second
)

// steadyTurn leaves out the start and the end of wrk's run, where connections are
// set up and closed. wrk reports only totals, so its requests are counted by its
// write calls: it makes one for each, and only after the answer to the last.
func (b *bench) steadyTurn(ctx context.Context, in *instance, w workload) (figures, error) {
	l := w.loads[0]
	wrk, err := b.startWrk(in, w, l, maxLeadIn+b.turnLength(w)+requestTimeout)
	if err != nil {
		return nil, err
	}
	defer func() {
		wrk.stop()
		_, _ = in.settle() // or it would disturb the next server's turn
	}()
	if err := awaitSteady(ctx, in, wrk, l.conns); err != nil {
		return nil, wrk.withOutput(fmt.Errorf("wait for %d busy connections (ulimit -Hn must allow them): %w", l.conns, err))
	}
	before, err := readCounters(in, wrk)
	if err != nil {
		return nil, err
	}
	if err := pause(ctx, b.turnLength(w)); err != nil {
		return nil, err
	}
	after, err := readCounters(in, wrk)
	if err != nil {
		return nil, err
	}
	wrk.interrupt()
	whole, err := awaitWrk(ctx, wrk, l)
	if err != nil {
		return nil, err
	}
	requests := after.writes - before.writes
	if requests <= 0 || requests > whole.requests {
		return nil, fmt.Errorf("wrk made %d writes in the steady part, for %d requests in all", requests, whole.requests)
	}
	spent, err := after.runTimes.Since(before.runTimes)
	return figures{
		cpu:  float64(spent) / float64(requests),
		rate: float64(requests) / after.at.Sub(before.at).Seconds(),
	}, err
}

func awaitSteady(ctx context.Context, in *instance, wrk *process, conns int) error {
	ctx, cancel := context.WithTimeout(ctx, maxLeadIn)
	defer cancel()
	for wait := minLeadIn; ; wait = 4 * pollInterval {
		if err := pause(ctx, wait); err != nil {
			return err
		}
		writes, err := procfs.Writes(wrk.pid)
		if err != nil {
			return err
		}
		if writes < int64(leadInWrites*conns) {
			continue
		}
		if open, err := procfs.Descriptors(in.pid); err != nil || open > conns {
			return err
		}
	}
}

// A reading is the state of the server's and wrk's counters at one moment.
type reading struct {
	runTimes procfs.RunTimes
	writes   int64
	at       time.Time
}

func readCounters(in *instance, wrk *process) (r reading, err error) {
	r.runTimes, err = procfs.ReadRunTimes(in.pid)
	if err != nil {
		return r, err
	}
	r.writes, err = procfs.Writes(wrk.pid)
	r.at = time.Now()
	return r, err
}
