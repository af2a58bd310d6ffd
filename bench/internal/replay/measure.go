package replay

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"
)

// Totals is what one measurement took, for the whole process.
type Totals struct {
	Requests     int
	Mallocs      uint64
	CPU, Elapsed time.Duration
}

// Print warms the server up, plays the named shape for about that long, and
// writes the Totals to standard output as JSON.
func Print(serve ServeFunc, shapeName string, length time.Duration) error {
	i := slices.IndexFunc(Shapes, func(s Shape) bool { return s.Name == shapeName })
	if i < 0 {
		return fmt.Errorf("no shape is named %q", shapeName)
	}
	p := Start(serve, Shapes[i])
	defer p.Stop()
	var totals Totals
	var err error
	for requests := 1000; totals.Elapsed < length/10; requests *= 2 {
		if totals, err = p.Measure(requests); err != nil {
			return err
		}
	}
	scale := length.Seconds() / totals.Elapsed.Seconds()
	if totals, err = p.Measure(int(scale*float64(totals.Requests)) + 1); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(totals)
}

// Measure is Play with an account of its cost.
func (p *Player) Measure(requests int) (Totals, error) {
	return Account(func() (int, error) { return requests, p.Play(requests) })
}

// Account returns what work costs, which says how many requests it has made.
func Account(work func() (requests int, _ error)) (Totals, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start, startCPU := time.Now(), processCPU()
	requests, err := work()
	elapsed, cpu := time.Since(start), processCPU()-startCPU
	runtime.ReadMemStats(&after)
	return Totals{requests, after.Mallocs - before.Mallocs, cpu, elapsed}, err
}
