package main

import (
	"context"
	"fmt"

	"github.com/tinehttp/tine/bench/internal/site"
)

// clientMeter measures nanoseconds of a client's CPU for each request.
var clientMeter = &meter{measure: (*bench).measureClients, columns: memoryMeter.columns}

// measureClients puts a server on the load's CPU, and the clients where servers usually are.
func (b *bench) measureClients(ctx context.Context, w workload, participants []server) ([]series, error) {
	cmd, err := goProgram("tine")(ctx, b.dir)
	if err != nil {
		return nil, err
	}
	in, err := startInstance(ctx, cmd, site.Flags{}, b.loadCPUs(w), runtimeEnv(0))
	if err != nil {
		return nil, fmt.Errorf("start the server: %w", err)
	}
	defer in.stop()
	return takeTurns(ctx, b.rounds, participants, func(i int) (figures, error) {
		return b.selfMeasuredTurn(ctx, participants[i], w, site.Flags{Backend: in.addr, ReplayFor: b.duration})
	})
}
