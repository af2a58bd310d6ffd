package main

import (
	"context"
	"fmt"

	"github.com/tinehttp/tine/bench/internal/procfs"
)

// maxIdleRounds is low because memory does not drift as speed does.
const maxIdleRounds = 3

// idleMeter measures bytes of resident memory for each idle connection.
var idleMeter = &meter{
	measure: (*bench).measureIdle,
	columns: []column{
		{"bytes/connection", medianCell(memory)},
		{"memory ratio (quartiles)", ratioCell(memory)},
	},
}

func (b *bench) measureIdle(ctx context.Context, w workload, participants []server) ([]series, error) {
	return takeTurns(ctx, min(b.rounds, maxIdleRounds), participants, func(i int) (figures, error) {
		// A used server would fit the connections into memory that it already has.
		in, err := b.startServer(ctx, participants[i], w, "")
		if err != nil {
			return nil, err
		}
		defer in.stop()
		s, err := idleTurn(ctx, in, w.loads[0])
		if err != nil {
			return nil, in.withOutput(err)
		}
		return s, nil
	})
}

func idleTurn(ctx context.Context, in *instance, l load) (figures, error) {
	before, err := settledMemory(in)
	if err != nil {
		return nil, err
	}
	var conns []*clientConn
	defer func() {
		for _, conn := range conns {
			conn.close()
		}
	}()
	for i := range l.conns {
		conn, err := in.connect(ctx)
		if err == nil {
			conns = append(conns, conn)
			err = conn.check(l.request)
		}
		if err != nil {
			return nil, fmt.Errorf("connection %d of %d (ulimit -Hn must allow them all): %w", i+1, l.conns, err)
		}
	}
	after, err := settledMemory(in)
	if err != nil {
		return nil, err
	}
	// A server that had closed the connections would look cheap.
	for i, conn := range conns {
		if err := conn.check(l.request); err != nil {
			return nil, fmt.Errorf("connection %d did not stay usable: %w", i+1, err)
		}
	}
	return figures{memory: float64(after-before) / float64(l.conns)}, nil
}

func settledMemory(in *instance) (int64, error) {
	if _, err := in.settle(); err != nil {
		return 0, err
	}
	pids, err := procfs.Family(in.pid)
	if err != nil {
		return 0, err
	}
	resident, err := procfs.Resident(pids)
	return resident.RSS, err
}
