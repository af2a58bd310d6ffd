package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tinehttp/tine/bench/internal/replay"
	"github.com/tinehttp/tine/bench/internal/site"
)

// memoryTurns is how many turns fit in -duration: without a kernel, a short one holds requests enough.
const memoryTurns = 5

// memoryMeter measures nanoseconds of CPU for each request that a server replays from memory.
var memoryMeter = &meter{
	measure: (*bench).measureMemory,
	columns: []column{
		{"CPU ns/request", costCell},
		{"CPU ratio (quartiles)", ratioCell},
		{"allocations/request", allocsCell},
	},
}

func memoryWorkloads() []workload {
	row := func(shape replay.Shape, procs int, suffix string) workload {
		return workload{
			name: "memory-" + shape.Name + suffix, group: "memory", meter: memoryMeter,
			shape: shape.Name, procs: procs, cpus: procs, countAllocs: true, only: plainServers,
		}
	}
	var single, parallel []workload
	for _, shape := range replay.Plain {
		single, parallel = append(single, row(shape, 1, "")), append(parallel, row(shape, 4, "-p4"))
	}
	return append(append(single, row(replay.Browser, 1, "")), parallel...)
}

func (b *bench) measureMemory(ctx context.Context, w workload, entrants []server) ([]series, error) {
	return takeTurns(ctx, b.rounds, entrants, func(i int) (sample, error) {
		return b.memoryTurn(ctx, entrants[i], w)
	})
}

// memoryTurn starts a process that warms up and measures itself.
func (b *bench) memoryTurn(ctx context.Context, s server, w workload) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, b.duration+requestTimeout)
	defer cancel()
	args, err := b.commands[s.name](site.Flags{Replay: w.shape, ReplayFor: b.duration / memoryTurns})
	if err != nil {
		return sample{}, err
	}
	p, err := startProcess(args, b.serverCPUs(w), runtimeEnv(w.procs))
	if err != nil {
		return sample{}, err
	}
	defer p.stop()
	output, err := p.wait(ctx)
	if err != nil {
		return sample{}, p.withOutput(err)
	}
	var totals replay.Totals
	if err := json.Unmarshal([]byte(output), &totals); err != nil {
		return sample{}, p.withOutput(fmt.Errorf("read the totals: %w", err))
	}
	requests := float64(totals.Requests)
	return sample{cost: float64(totals.CPU) / requests, allocs: float64(totals.Mallocs) / requests}, nil
}
