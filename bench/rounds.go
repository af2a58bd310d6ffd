package main

import (
	"context"
	"log"
	"strings"
)

// A sample is one server's turn in one round.
type sample struct {
	Error   string  `json:",omitempty"` // if set, the turn does not count and has no figures
	Figures figures `json:",omitempty"`
}

// A series is one server's samples, indexed by round.
type series struct {
	Server  string
	Samples []sample
}

// A result is one workload's series. Ratios are to the first.
type result struct {
	Workload   string
	Conditions string // the machine and the flags
	Series     []series
}

// of returns a server's series, which is empty if it did not take part.
func (r result) of(server string) series {
	for _, s := range r.Series {
		if s.Server == server {
			return s
		}
	}
	return series{}
}

// takeTurns gives every participant one turn in each round. Each round starts with
// the next participant, so that a drift in the machine's speed favours none.
func takeTurns(ctx context.Context, rounds int, participants []server, turn func(participant int) (figures, error)) ([]series, error) {
	all := make([]series, len(participants))
	for i, s := range participants {
		all[i].Server = s.name
	}
	for round := range rounds {
		for place := range participants {
			i := (round + place) % len(participants)
			measured, err := turn(i)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			s := sample{Figures: measured}
			if err != nil {
				log.Printf("%s, round %d: %v", participants[i].name, round+1, err)
				cause, _, _ := strings.Cut(err.Error(), "\n") // the log has the rest
				s = sample{Error: cause}
			}
			all[i].Samples = append(all[i].Samples, s)
		}
	}
	return all, nil
}
