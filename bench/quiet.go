package main

import (
	"context"
	"errors"
	"time"

	"github.com/tinehttp/tine/bench/internal/procfs"
)

const (
	quietLeadIn = 2 * time.Second // for a server to notice that the traffic has ended
	quietTurns  = 10              // the length of the watch, in units of -duration
)

// quietMeter counts how often a server that has had traffic wakes once there is none.
var quietMeter = &meter{
	measure: (*bench).measureQuiet,
	columns: []column{{"wake-ups/s in a worker", medianCell(wakeUps)}},
}

// measureQuiet watches all the servers at once, in a single round: idle servers do not disturb each other.
func (b *bench) measureQuiet(ctx context.Context, w workload, participants []server) ([]series, error) {
	instances := make([]*instance, len(participants))
	for i, s := range participants {
		in, err := b.startServer(ctx, s, w, "")
		if err != nil {
			return nil, err
		}
		defer in.stop()
		if _, err := b.runWrk(ctx, in, w); err != nil {
			return nil, in.withOutput(err)
		}
		instances[i] = in
	}
	if err := pause(ctx, quietLeadIn); err != nil {
		return nil, err
	}
	before := make([]map[int]int64, len(participants))
	for i, in := range instances {
		var err error
		before[i], err = sleepsByWorker(in.pid)
		if err != nil {
			return nil, err
		}
	}
	watch := quietTurns * b.duration
	if err := pause(ctx, watch); err != nil {
		return nil, err
	}
	return takeTurns(ctx, 1, participants, func(i int) (figures, error) {
		after, err := sleepsByWorker(instances[i].pid)
		if err != nil {
			return nil, err
		}
		var most int64
		for pid, earlier := range before[i] {
			if later, ok := after[pid]; !ok || later < earlier {
				return nil, errors.New("a thread or worker of the server ended during the watch")
			}
			most = max(most, after[pid]-earlier)
		}
		return figures{wakeUps: float64(most) / watch.Seconds()}, nil
	})
}

// sleepsByWorker takes a process without children for its own worker.
func sleepsByWorker(root int) (map[int]int64, error) {
	pids, err := procfs.Family(root)
	if err != nil {
		return nil, err
	}
	if len(pids) > 1 {
		pids = pids[1:]
	}
	sleeps := make(map[int]int64)
	for _, pid := range pids {
		sleeps[pid], err = procfs.Sleeps(pid)
		if err != nil {
			return nil, err
		}
	}
	return sleeps, nil
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
