package main

import (
	"errors"
	"math"
	"slices"
	"testing"
)

var failedTurn = sample{Error: "read 3"}

// turns makes a series of one figure. A negative value stands for a failed turn.
func turns(server string, f figure, values ...float64) series {
	s := series{Server: server}
	for _, value := range values {
		if value < 0 {
			s.Samples = append(s.Samples, failedTurn)
		} else {
			s.Samples = append(s.Samples, sample{Figures: figures{f: value}})
		}
	}
	return s
}

func TestQuantile(t *testing.T) {
	for _, c := range []struct {
		values  []float64
		q, want float64
	}{
		{[]float64{7}, 0.25, 7},
		{[]float64{9, 1, 5}, 0.5, 5},
		{[]float64{4, 1, 3, 2}, 0.5, 2.5},
		{[]float64{4, 1, 3, 2}, 0.25, 1.75},
		{[]float64{4, 1, 3, 2}, 0.75, 3.25},
		{[]float64{4, 1, 3, 2}, 0, 1},
		{[]float64{4, 1, 3, 2}, 1, 4},
	} {
		if got := quantile(c.values, c.q); got != c.want {
			t.Errorf("quantile(%v, %v) = %v, want %v", c.values, c.q, got, c.want)
		}
	}
	if got := median(nil); !math.IsNaN(got) {
		t.Errorf("the median of nothing is %v, want NaN", got)
	}
}

func TestRatiosPairTurnsOfOneRound(t *testing.T) {
	base := turns("base", cpu, 10, -1, 40, 10, 0, 20)
	peer := turns("peer", cpu, 20, 99, 60, -1, 99, 10)
	if got, want := peer.ratios(base, cpu), []float64{2, 1.5, 0.5}; !slices.Equal(got, want) {
		t.Errorf("got ratios %v, want %v", got, want)
	}
}

func TestTurnsRotateAndKeepFailuresInPlace(t *testing.T) {
	var order []int
	all, err := takeTurns(t.Context(), 3, make([]server, 3), func(i int) (figures, error) {
		order = append(order, i)
		if len(order) == 4 {
			return figures{cpu: 4}, errors.New("read 3\nthe server's output")
		}
		return figures{cpu: float64(len(order))}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if want := []int{0, 1, 2, 1, 2, 0, 2, 0, 1}; !slices.Equal(order, want) {
		t.Errorf("got order %v, want %v", order, want)
	}
	if got, want := all[1].ratios(all[0], cpu), []float64{2.0 / 1, 9.0 / 8}; !slices.Equal(got, want) {
		t.Errorf("got ratios %v, want %v", got, want)
	}
}
