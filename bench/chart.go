package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
)

// The chart has a panel for each of these workloads, and in it a bar for each of these servers.
var (
	chartPanels = []caption{
		{"keep", "Keep-alive, 512 connections"},
		{"pipe", "Pipelined, 16 requests at a time"},
		{"app", "Browser headers in, JSON out"},
		{"close", "A new connection for each request"},
		{"c10k", "Keep-alive, 10,000 connections"},
		{"tls", "Keep-alive over TLS 1.3"},
	}
	chartBars = []caption{
		{floor, "kernel floor"}, {tinePrefork, "tine"}, {fasthttpPrefork, "fasthttp"}, {nginx, "nginx"},
		{h2o, "h2o"}, {hyper, "hyper"}, {nethttp, "net/http"},
	}
)

type caption struct{ name, text string }

// Sizes in pixels.
const (
	chartColumns = 2
	chartMargin  = 12
	chartHead    = 72
	panelWidth   = 410
	panelGap     = 40 // holds the title
	labelWidth   = 88
	longestBar   = 255
	barHeight    = 14
	barPitch     = 21
)

// chartStyle has mid-tones only: an image cannot know the colour of the page behind it.
const chartStyle = `text{font:13px -apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#757f8a}
.title{font-size:17px;font-weight:600}.panel{font-weight:600}
rect{fill:#8b949e;fill-opacity:.6}
.ours rect,.ours text{fill:#2f81f7;fill-opacity:1;font-weight:600}
.floor rect{fill:none;stroke:#8b949e}`

type bar struct {
	caption
	micros float64
}

func writeChart(path string, results []result) error {
	svg, err := chart(results)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(svg), 0o644)
}

// chart draws CPU per request as SVG.
func chart(results []result) (string, error) {
	var body strings.Builder
	var panels, top int
	bottom := chartHead
	for _, panel := range chartPanels {
		bars := barsOf(results, panel.name)
		if len(bars) == 0 {
			continue
		}
		if panels%chartColumns == 0 {
			top = bottom
		}
		drawPanel(&body, chartMargin+panels%chartColumns*panelWidth, top, panel.text, bars)
		bottom = max(bottom, top+len(bars)*barPitch+panelGap)
		panels++
	}
	if panels == 0 {
		return "", errors.New("nothing to chart: measure keep, for one")
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Server CPU per request</title>
<style>%[3]s</style>
<text class="title" x="%[4]d" y="24">Server CPU per request</text>
<text x="%[4]d" y="44">Microseconds on one core; shorter is better. Each panel has its own scale.</text>
%[5]s</svg>
`, chartColumns*panelWidth+chartMargin, bottom-chartMargin, chartStyle, chartMargin, body.String()), nil
}

// barsOf returns a workload's bars, the shortest first.
func barsOf(results []result, workload string) []bar {
	var bars []bar
	for _, r := range results {
		for _, server := range chartBars {
			nanos := median(r.of(server.name).values(cpu))
			if r.Workload == workload && !math.IsNaN(nanos) {
				bars = append(bars, bar{server, nanos / 1000})
			}
		}
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.micros, b.micros) })
	return bars
}

func drawPanel(out *strings.Builder, x, y int, title string, bars []bar) {
	fmt.Fprintf(out, `<g transform="translate(%d %d)"><text class="panel" y="8">%s</text>`+"\n", x, y, title)
	for i, b := range bars {
		class := map[string]string{tinePrefork: "ours", floor: "floor"}[b.name]
		length := longestBar * b.micros / bars[len(bars)-1].micros
		fmt.Fprintf(out, `<g class="%s" transform="translate(%d %d)">`, cmp.Or(class, "peer"), labelWidth, 19+i*barPitch)
		fmt.Fprintf(out, `<text x="-8" y="11.5" text-anchor="end">%s</text>`, b.text)
		fmt.Fprintf(out, `<rect width="%.1f" height="%d" rx="2"/>`, length, barHeight)
		fmt.Fprintf(out, `<text x="%.1f" y="11.5">%.1f</text></g>`+"\n", length+6, b.micros)
	}
	out.WriteString("</g>\n")
}
