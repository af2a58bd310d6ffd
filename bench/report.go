package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	noFigure     = "–"
	labelColumns = 2 // workload and server; the rest hold figures
)

// A column is one figure of the report.
type column struct {
	title string
	cell  func(r result, s series) string
}

var cpuModel = regexp.MustCompile(`(?m)^model name\s*: (.+)$`)

// conditions says what the figures were measured on, and how.
func (b *bench) conditions() string {
	machine := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // not every architecture names its model
	if match := cpuModel.FindSubmatch(info); match != nil {
		machine = string(match[1])
	}
	return fmt.Sprintf("%s, %s, `-rounds %d -duration %v`. Figures are medians; ratios are to each workload's first server.\n",
		machine, runtime.Version(), b.rounds, b.duration)
}

// report returns a Markdown table for each meter, and then the runs that did not count.
func report(results []result) string {
	var meters []*meter
	for _, r := range results {
		if !slices.Contains(meters, r.workload.meter) {
			meters = append(meters, r.workload.meter)
		}
	}
	var out string
	for _, m := range meters {
		out += "\n" + markdownTable(tableRows(m, results))
	}
	if lines := failures(results); len(lines) > 0 {
		out += "\nThese runs had errors and did not count:\n\n" + strings.Join(lines, "")
	}
	return out
}

func tableRows(m *meter, results []result) [][]string {
	titles := []string{"workload", "server"}
	for _, c := range m.columns {
		titles = append(titles, c.title)
	}
	rows := [][]string{titles}
	for _, r := range results {
		if r.workload.meter != m {
			continue
		}
		for _, s := range r.series {
			row := []string{r.workload.name, s.server}
			for _, c := range m.columns {
				row = append(row, c.cell(r, s))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// failures returns a list item for each turn that did not count. The log has the whole error.
func failures(results []result) []string {
	var lines []string
	for _, r := range results {
		for _, s := range r.series {
			for round, turn := range s.samples {
				if turn.err != nil {
					cause, _, _ := strings.Cut(turn.err.Error(), "\n")
					lines = append(lines, fmt.Sprintf("- %s, %s, round %d: %s\n", r.workload.name, s.server, round+1, cause))
				}
			}
		}
	}
	return lines
}

func costCell(_ result, s series) string {
	return formatNumber(median(s.values(func(turn sample) float64 { return turn.cost })), 0)
}

func ratioCell(r result, s series) string {
	base := r.series[0]
	ratios := s.ratios(base)
	switch {
	case len(ratios) == 0:
		return noFigure
	case s.server == base.server:
		return "1"
	}
	return fmt.Sprintf("%.2f (%.2f–%.2f)", median(ratios), quantile(ratios, 0.25), quantile(ratios, 0.75))
}

func rateCell(_ result, s series) string {
	return formatNumber(median(s.values(sample.rate)), 0)
}

func p99Cell(r result, s series) string {
	var parts []string
	for i, l := range r.workload.loads {
		millis := s.values(func(turn sample) float64 { return turn.loads[i].p99.Seconds() * 1000 })
		part := formatNumber(median(slices.DeleteFunc(millis, func(ms float64) bool { return ms == 0 })), 3)
		if len(r.workload.loads) > 1 {
			part = l.kind + " " + part
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func allocsCell(r result, s series) string {
	if !r.workload.countAllocs {
		return noFigure
	}
	return formatNumber(median(s.values(func(turn sample) float64 { return turn.allocs })), 2)
}

// formatNumber rounds x and groups its thousands. NaN stands for no figure.
func formatNumber(x float64, decimals int) string {
	if math.IsNaN(x) {
		return noFigure
	}
	text := strconv.FormatFloat(x, 'f', decimals, 64)
	whole, _, _ := strings.Cut(text, ".")
	for i := len(whole) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// markdownTable pads the cells, so that the table reads well in a terminal too. rows[0] holds the titles.
func markdownTable(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		if i < labelColumns {
			rule[i], widths[i] = strings.Repeat("-", width), -width // fmt aligns a negative width left
		} else {
			rule[i] = strings.Repeat("-", width-1) + ":"
		}
	}
	var out strings.Builder
	for _, row := range slices.Concat(rows[:1], [][]string{rule}, rows[1:]) {
		for i, cell := range row {
			fmt.Fprintf(&out, "| %*s ", widths[i], cell)
		}
		out.WriteString("|\n")
	}
	return out.String()
}
