package main

import (
	"fmt"
	"slices"
)

// targets holds what tine aims for, with default settings, by workload.
var targets = withMemoryTargets(map[string][]target{
	"keep": {
		cheaperBy(1.4),
		{cpu, nginx, tinePrefork, atLeast, 1.1},
		{cpu, tinePrefork, floor, atMost, 1.15},
		{p99, tinePrefork, fasthttpPrefork, atMost, 0.6},
	},
	"keep2":     {{cpu, fasthttp, tine, atLeast, 1.2}},
	"pipe":      {cheaperBy(2), {cpu, nethttp, tinePrefork, atLeast, 15}},
	"app":       {cheaperBy(1.4)},
	"apppipe":   {cheaperBy(1.6)},
	"close":     {cheaperBy(1.5)},
	"c1":        {cheaperBy(1.05), noWorse(p50), noWorse(p99)},
	"c10k":      {cheaperBy(1.4)},
	"nap":       {cheaperBy(1.1)},
	"mixed":     {noWorse(p99.of("hello")), noWorse(p99.of("mutex")), noWorse(p99.of("compute"))},
	"backend":   {noWorse(p99.of("hello")), noWorse(p99.of("backend"))},
	"body-4k":   {cheaperBy(1.2)},
	"body-1m":   {cheaperBy(1.1)},
	"tls":       {cheaperBy(1.25)},
	"h2":        {{cpu, nethttp, tinePrefork, atLeast, 4}, {cpu, nginx, tinePrefork, atLeast, 1}},
	"h2-tls":    {{cpu, nethttp, tinePrefork, atLeast, 4}, {cpu, nginx, tinePrefork, atLeast, 1}},
	"static-1k": {{cpu, tineStatic, nginx, atMost, 1}},
	"static-1m": {{cpu, tineStatic, nginx, atMost, 1.1}},
	"adapted":   {{cpu, nethttp, tineAdapted, atLeast, 1.5}},
	"fiber":     {{cpu, fiberOnFasthttp, fiberOnTine, atLeast, 1.3}},
	"client":    {{cpu, fasthttpClient, tineClient, atLeast, 1.1}, {cpu, nethttpClient, tineClient, atLeast, 2.5}},
	"idle":      {{memory, tinePrefork, "", atMost, 400}},
	"idle-tls":  {{memory, tinePrefork, fasthttpPrefork, atMost, 0.5}},
	"quiet":     {{wakeUps, tinePrefork, "", atMost, 1}},
	"reference": {
		{rate, tinePrefork, fasthttpPrefork, above, 1},
		{rate, tinePrefork, fasthttp, above, 1},
		{rate, tinePrefork, tine, atLeast, 1},
		{p99, tinePrefork, fasthttpPrefork, below, 1},
		{p99, tinePrefork, fasthttp, below, 1},
		{p99, tinePrefork, tine, atMost, 1},
	},
})

func withMemoryTargets(all map[string][]target) map[string][]target {
	// Not quite zero: the runtime allocates now and then, and so does a pool that grows.
	noAllocation := target{allocs, tine, "", below, 0.01}
	for _, w := range memoryWorkloads() {
		all[w.name] = []target{{cpu, fasthttp, tine, atLeast, 1.5}, noAllocation}
	}
	all["memory-10000x1"] = []target{{cpu, fasthttp, tine, atLeast, 2.5}, {cpu, nethttp, tine, atLeast, 15}, noAllocation}
	all["memory-browser"] = []target{noAllocation}
	return all
}

// A target bounds the median of one server's figure, divided in each round by another's.
type target struct {
	figure   figure
	server   string
	divisor  string // if empty, the figure itself is bounded
	relation relation
	bound    float64
}

func cheaperBy(factor float64) target {
	return target{cpu, fasthttpPrefork, tinePrefork, atLeast, factor}
}

func noWorse(f figure) target { return target{f, tinePrefork, fasthttpPrefork, atMost, 1} }

type relation struct {
	sign  string
	holds func(x, bound float64) bool
}

var (
	atLeast = relation{"≥", func(x, bound float64) bool { return x >= bound }}
	atMost  = relation{"≤", func(x, bound float64) bool { return x <= bound }}
	above   = relation{">", func(x, bound float64) bool { return x > bound }}
	below   = relation{"<", func(x, bound float64) bool { return x < bound }}
)

// summary returns a table with a line for each target of the results' workloads.
func summary(results []result) string {
	var rows [][]string
	for _, r := range results {
		for _, t := range targets[r.Workload] {
			rows = append(rows, append([]string{r.Workload}, t.judge(r)...))
		}
	}
	if len(rows) == 0 {
		return ""
	}
	titles := []string{"workload", "figure", "median (quartiles)", "target", "verdict"}
	return "\n" + markdownTable(slices.Insert(rows, 0, titles))
}

// judge returns the cells of t's line.
func (t target) judge(r result) []string {
	s := r.of(t.server)
	name, values, format := t.server, s.values(t.figure), t.figure.format
	if t.divisor != "" {
		name, values, format = name+" ÷ "+t.divisor, s.ratios(r.of(t.divisor), t.figure), formatRatio
	}
	verdict := "**missed**"
	switch {
	case len(values) == 0:
		verdict = "not measured"
	case t.relation.holds(median(values), t.bound):
		verdict = "met"
	}
	return []string{
		fmt.Sprintf("%s, %s", t.figure, name), withQuartiles(values, format),
		fmt.Sprintf("%s %g", t.relation.sign, t.bound), verdict,
	}
}
