package main

import (
	"context"
	"log"
)

// A sample is one server's turn in one round.
type sample struct {
	err    error       // if set, the turn does not count
	cost   float64     // what the ratios compare, in the meter's unit
	allocs float64     // for each request, if the workload counts them
	loads  []wrkResult // in the order of the workload's loads
}

// A series is one server's samples, indexed by round.
type series struct {
	server  string
	samples []sample
}

// A result is one workload's series. Ratios are to the first.
type result struct {
	workload workload
	series   []series
}

// takeTurns gives every entrant one turn in each round. Each round starts with
// the next entrant, so that a drift in the machine's speed favours none.
func takeTurns(ctx context.Context, rounds int, entrants []server, turn func(entrant int) (sample, error)) ([]series, error) {
	all := make([]series, len(entrants))
	for i, s := range entrants {
		all[i].server = s.name
	}
	for round := range rounds {
		for place := range entrants {
			i := (round + place) % len(entrants)
			s, err := turn(i)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if err != nil {
				log.Printf("%s, round %d: %v", entrants[i].name, round+1, err)
				s = sample{err: err}
			}
			all[i].samples = append(all[i].samples, s)
		}
	}
	return all, nil
}
