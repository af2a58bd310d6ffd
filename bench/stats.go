package main

import (
	"math"
	"slices"
)

// quantile returns the value that a fraction q of the values lie below,
// interpolating between neighbours. With no values it returns NaN.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	rank := q * float64(len(sorted)-1)
	below, above := sorted[int(rank)], sorted[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// values returns a figure from each turn that counts.
func (s series) values(figure func(sample) float64) []float64 {
	var values []float64
	for _, turn := range s.samples {
		if turn.err == nil {
			values = append(values, figure(turn))
		}
	}
	return values
}

// ratios returns s's cost divided by base's, for each round in which both turns
// count. Dividing within a round cancels the drift in the machine's speed.
func (s series) ratios(base series) []float64 {
	var ratios []float64
	for round, turn := range s.samples {
		if other := base.samples[round]; turn.err == nil && other.err == nil && other.cost > 0 {
			ratios = append(ratios, turn.cost/other.cost)
		}
	}
	return ratios
}
