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

// values returns a figure from each turn that has it.
func (s series) values(f figure) []float64 {
	var values []float64
	for _, turn := range s.Samples {
		if value, ok := turn.Figures[f]; ok {
			values = append(values, value)
		}
	}
	return values
}

// ratios returns s's figure divided by base's, for each round in which both turns
// have it. Dividing within a round cancels the drift in the machine's speed.
func (s series) ratios(base series, f figure) []float64 {
	var ratios []float64
	for round := range min(len(s.Samples), len(base.Samples)) {
		value, ok := s.Samples[round].Figures[f]
		divisor := base.Samples[round].Figures[f]
		if ok && divisor > 0 {
			ratios = append(ratios, value/divisor)
		}
	}
	return ratios
}
