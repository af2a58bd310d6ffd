package main

import (
	"context"
	"fmt"
	"log"
)

// cpuMeter measures nanoseconds of server CPU for each request, under wrk.
var cpuMeter = &meter{
	measure: (*bench).measureCPU,
	columns: []column{
		{"CPU ns/request", costCell},
		{"CPU ratio (quartiles)", ratioCell},
		{"requests/s", rateCell},
		{"p99 ms", p99Cell},
		{"allocations/request", allocsCell},
	},
}

func (b *bench) measureCPU(ctx context.Context, w workload, entrants []server) ([]series, error) {
	var backendAddr string
	if w.needsBackend {
		backend, err := b.startBackend(ctx)
		if err != nil {
			return nil, fmt.Errorf("start the backend: %w", err)
		}
		defer backend.stop()
		backendAddr = backend.addr
	}
	instances := make([]*instance, len(entrants))
	for i, s := range entrants {
		in, err := b.startServer(ctx, s, w, backendAddr)
		if err != nil {
			return nil, err
		}
		defer in.stop()
		instances[i] = in
	}
	turn := func(i int) (sample, error) {
		s, err := b.loadTurn(ctx, instances[i], w)
		if err != nil {
			return sample{}, instances[i].withOutput(err)
		}
		return s, nil
	}
	for i, s := range entrants { // warm up: heaps, pools and threads grow to size
		if _, err := turn(i); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			log.Printf("%s, warm-up: %v", s.name, err)
		}
	}
	return takeTurns(ctx, b.rounds, entrants, turn)
}

// loadTurn is cpuTurn, followed by a count of allocations if w asks for one.
func (b *bench) loadTurn(ctx context.Context, in *instance, w workload) (sample, error) {
	s, err := b.cpuTurn(ctx, in, w)
	if err == nil && w.countAllocs {
		s.allocs, err = in.allocsPerRequest(ctx, w.loads[0].request)
	}
	return s, err
}

func (b *bench) cpuTurn(ctx context.Context, in *instance, w workload) (sample, error) {
	before, err := readRunTimes(in.pid)
	if err != nil {
		return sample{}, err
	}
	loads, loadErr := b.runWrk(ctx, in.addr, w.loads)
	after, err := in.settle() // after a failed run too, for the next server's sake
	if loadErr != nil {
		return sample{}, loadErr
	}
	if err != nil {
		return sample{}, err
	}
	spent, err := after.since(before)
	s := sample{loads: loads}
	s.cost = float64(spent.Nanoseconds()) / s.requests()
	return s, err
}

// requests returns how many requests of all kinds were answered.
func (s sample) requests() (sum float64) {
	for _, l := range s.loads {
		sum += float64(l.requests)
	}
	return sum
}

// rate returns the requests a second of all kinds together.
func (s sample) rate() (sum float64) {
	for _, l := range s.loads {
		sum += l.rate
	}
	return sum
}
