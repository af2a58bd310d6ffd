package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tinehttp/tine/internal/admin"
)

func defineStatus(flags *flag.FlagSet) func(string) error {
	asJSON := flags.Bool("json", false, "print JSON in place of a table")
	return func(target string) error {
		m, err := choose(target)
		if err != nil {
			return err
		}
		status, err := describe(m)
		if err != nil {
			return err
		}
		if !*asJSON {
			return printStatus(os.Stdout, status)
		}
		out := json.NewEncoder(os.Stdout)
		out.SetIndent("", "  ")
		return out.Encode(status)
	}
}

func printStatus(w io.Writer, s *admin.Status) error {
	fmt.Fprintln(w, printable(s.Program+" on "+strings.Join(s.Addresses, ", ")))
	fmt.Fprintf(w, "master %d: %s, age %s, reloads %d, crashes %d\n\n", s.PID, printable(s.State), age(s.Age), s.Reloads, s.Crashes)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SLOT\tPID\tSTATE\tAGE\tCONNECTIONS\tREQUESTS\tMEMORY")
	for _, worker := range s.Workers {
		memory := "-"
		if worker.Memory != nil {
			memory = fmt.Sprintf("%.1fMiB", float64(*worker.Memory)/(1<<20))
		}
		fmt.Fprintf(table, "%d\t%d\t%s\t%s\t%s\t%s\t%s\n", worker.Slot, worker.PID, printable(worker.State),
			age(worker.Age), figure(worker.Connections), figure(worker.Requests), memory)
	}
	return table.Flush()
}

func figure[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}

func age(seconds float64) string {
	const day = 24 * time.Hour
	d := time.Duration(seconds) * time.Second
	if d < day {
		return d.String()
	}
	return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
}
