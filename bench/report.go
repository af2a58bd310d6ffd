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
	cell  cell
}

// A cell returns the text for one server of a result.
type cell func(r result, s series) string

var cpuModel = regexp.MustCompile(`(?m)^model name\s*: (.+)$`)

// conditions says what the figures were measured on, and how.
func (b *bench) conditions() string {
	machine := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // not every architecture names its model
	if match := cpuModel.FindSubmatch(info); match != nil {
		machine = string(match[1])
	}
	return fmt.Sprintf("%s, %s, `-rounds %d -duration %v`",
		machine, runtime.Version(), b.rounds, b.duration)
}

// report returns, in Markdown, the summary of the targets, a table for each meter, and then the runs that did not count.
func report(results []result) string {
	var meters []*meter
	for _, r := range results {
		if !slices.Contains(meters, workloadNamed(r.Workload).meter) {
			meters = append(meters, workloadNamed(r.Workload).meter)
		}
	}
	out := preamble(results) + summary(results)
	for _, m := range meters {
		out += "\n" + markdownTable(tableRows(m, results))
	}
	if lines := failures(results); len(lines) > 0 {
		out += "\nThese runs had errors and did not count:\n\n" + strings.Join(lines, "")
	}
	return out
}

// preamble gives the conditions, and says which workloads had which if they differ.
func preamble(results []result) string {
	var conditions []string
	measuredUnder := make(map[string][]string)
	for _, r := range results {
		if measuredUnder[r.Conditions] == nil {
			conditions = append(conditions, r.Conditions)
		}
		measuredUnder[r.Conditions] = append(measuredUnder[r.Conditions], r.Workload)
	}
	var out string
	for _, c := range conditions {
		if len(conditions) > 1 {
			c += ": " + strings.Join(measuredUnder[c], ", ")
		}
		out += c + ".\n"
	}
	return out + "Figures are medians. A ratio that names no servers is to its workload's first.\n"
}

func tableRows(m *meter, results []result) [][]string {
	titles := []string{"workload", "server"}
	for _, c := range m.columns {
		titles = append(titles, c.title)
	}
	rows := [][]string{titles}
	for _, r := range results {
		if workloadNamed(r.Workload).meter != m {
			continue
		}
		for _, s := range r.Series {
			row := []string{r.Workload, s.Server}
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
		for _, s := range r.Series {
			for round, turn := range s.Samples {
				if turn.Error != "" {
					lines = append(lines, fmt.Sprintf("- %s, %s, round %d: %s\n", r.Workload, s.Server, round+1, turn.Error))
				}
			}
		}
	}
	return lines
}

func medianCell(f figure) cell {
	return func(_ result, s series) string { return f.format(median(s.values(f))) }
}

func ratioCell(f figure) cell {
	return func(r result, s series) string {
		base := r.Series[0]
		ratios := s.ratios(base, f)
		if len(ratios) > 0 && s.Server == base.Server {
			return "1"
		}
		return withQuartiles(ratios, formatRatio)
	}
}

// p99Cell gives the p99 of each kind of request, if there are several.
func p99Cell(r result, s series) string {
	var parts []string
	for _, turn := range s.Samples {
		for f := range turn.Figures {
			if kind, ok := strings.CutPrefix(string(f), string(p99.of(""))); ok {
				parts = append(parts, kind+" "+medianCell(f)(r, s))
			}
		}
	}
	if parts == nil {
		return medianCell(p99)(r, s)
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), ", ")
}

// withQuartiles gives the median, and the quartiles if there are several values.
func withQuartiles(values []float64, format func(float64) string) string {
	if len(values) < 2 {
		return format(median(values))
	}
	return fmt.Sprintf("%s (%s–%s)", format(median(values)), format(quantile(values, 0.25)), format(quantile(values, 0.75)))
}

func formatRatio(x float64) string { return formatNumber(x, 2) }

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
			rule[i] = strings.Repeat("-", width)
			widths[i] = -width // fmt aligns a negative width left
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
