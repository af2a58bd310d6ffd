package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ceilings holds the most instructions that tine may take for a request, by workload. CI runs -ceilings.
// Each is about 3% over the count on amd64 with the Go release of go.mod. Lower it when the count falls.
var ceilings = map[string]float64{
	"instructions":    2410,
	"instructions-h2": 5130,
}

func ceilingWorkloads() string { return strings.Join(slices.Sorted(maps.Keys(ceilings)), ",") }

// checkCeilings returns an error for each ceiling that tine's count is over, or that has no count.
func checkCeilings(results []result) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(ceilings)) {
		var counts []float64
		if i := slices.IndexFunc(results, func(r result) bool { return r.Workload == name }); i >= 0 {
			counts = results[i].of(tine).values(instructions)
		}
		switch count := median(counts); {
		case len(counts) == 0 || count <= 0:
			errs = append(errs, fmt.Errorf("%s: no count to hold against its ceiling", name))
		case count > ceilings[name]:
			errs = append(errs, fmt.Errorf("%s: a request takes %.0f instructions, and ceilings.go allows %.0f", name, count, ceilings[name]))
		}
	}
	return errors.Join(errs...)
}
