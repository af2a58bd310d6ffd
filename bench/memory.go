package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tinehttp/tine/bench/internal/replay"
	"github.com/tinehttp/tine/bench/internal/site"
)

// memoryTurns is how many turns fit in -duration: without a kernel, a short one holds requests enough.
const memoryTurns = 5

// memoryMeter measures nanoseconds of CPU for each request that a server replays from memory.
var memoryMeter = &meter{
	measure: (*bench).measureMemory,
	columns: []column{
		{"CPU ns/request", medianCell(cpu)},
		{"CPU ratio (quartiles)", ratioCell(cpu)},
		{"allocations/request", medianCell(allocs)},
	},
}

func memoryWorkloads() []workload {
	var single, parallel []workload
	for _, shape := range replay.Plain {
		w := memoryWorkload(shape)
		single = append(single, w)
		w.name, w.procs, w.cpus = w.name+"-p4", 4, 4
		w.usual = plainRivals
		parallel = append(parallel, w)
	}
	return slices.Concat(single, []workload{memoryWorkload(replay.Browser)}, parallel)
}

func memoryWorkload(shape replay.Shape) workload {
	return workload{
		name: "memory-" + shape.Name, group: "memory", meter: memoryMeter, shape: shape.Name, procs: 1,
		usual: []string{tine, fasthttp, nethttp},
	}
}

func (b *bench) measureMemory(ctx context.Context, w workload, entrants []server) ([]series, error) {
	return takeTurns(ctx, b.rounds, entrants, func(i int) (figures, error) {
		return b.selfMeasuredTurn(ctx, entrants[i], w, site.Flags{Replay: w.shape, ReplayFor: b.duration / memoryTurns})
	})
}

// selfMeasuredTurn starts a process that warms up and measures itself.
func (b *bench) selfMeasuredTurn(ctx context.Context, s server, w workload, flags site.Flags) (figures, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*b.duration+requestTimeout)
	defer cancel()
	args, err := b.commands[s.name](flags)
	if err != nil {
		return nil, err
	}
	p, err := startProcess(args, b.serverCPUs(w), runtimeEnv(w.procs))
	if err != nil {
		return nil, err
	}
	defer p.stop()
	output, err := p.wait(ctx)
	if err != nil {
		return nil, p.withOutput(err)
	}
	var totals replay.Totals
	if err := json.Unmarshal([]byte(output), &totals); err != nil {
		return nil, p.withOutput(fmt.Errorf("read the totals: %w", err))
	}
	requests := float64(totals.Requests)
	return figures{cpu: float64(totals.CPU) / requests, allocs: float64(totals.Mallocs) / requests}, nil
}
