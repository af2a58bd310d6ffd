package replay

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/tinehttp/tine/bench/internal/site"
)

// Totals is what one measurement took, for the whole process.
type Totals struct {
	Requests     int
	Mallocs      uint64
	CPU, Elapsed time.Duration
}

// Print plays the shape that flags name, and writes the Totals to standard output as JSON.
func Print(serve ServeFunc, flags site.Flags) error {
	shapes := slices.Concat(HTTP1, HTTP2)
	i := slices.IndexFunc(shapes, func(s Shape) bool { return s.Name == flags.Replay })
	if i < 0 {
		return fmt.Errorf("no shape is named %q", flags.Replay)
	}
	p := Start(serve, shapes[i])
	defer p.Stop()
	requests := flags.ReplayRequests
	if requests == 0 {
		var err error
		requests, err = p.warmUp(flags.ReplayFor)
		if err != nil {
			return err
		}
	}
	totals, err := p.Measure(requests)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(totals)
}

// warmUp plays for a part of length, and returns how many requests would fill all of it.
func (p *Player) warmUp(length time.Duration) (int, error) {
	for requests := 1000; ; requests *= 2 {
		totals, err := p.Measure(requests)
		if err != nil {
			return 0, err
		}
		if totals.Elapsed >= length/10 {
			scale := length.Seconds() / totals.Elapsed.Seconds()
			return int(scale*float64(requests)) + 1, nil
		}
	}
}

// Measure is like Play, and returns what the requests cost.
func (p *Player) Measure(requests int) (Totals, error) {
	return Cost(func() (int, error) { return requests, p.Play(requests) })
}

// Cost runs work, which returns how many requests it made, and returns what they cost.
func Cost(work func() (requests int, _ error)) (Totals, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	startCPU := processCPU()
	requests, err := work()
	elapsed := time.Since(start)
	cpu := processCPU() - startCPU
	runtime.ReadMemStats(&after)
	return Totals{requests, after.Mallocs - before.Mallocs, cpu, elapsed}, err
}
