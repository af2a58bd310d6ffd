// Package replaytest runs package replay as Go benchmarks, for taking profiles.
package replaytest

import (
	"testing"

	"github.com/tinehttp/tine/bench/internal/replay"
)

// Benchmark runs each shape on a server from newServer. An operation is one request.
func Benchmark(b *testing.B, shapes []replay.Shape, newServer func() replay.ServeFunc) {
	for _, shape := range shapes {
		b.Run(shape.Name, func(b *testing.B) {
			p := replay.Start(newServer(), shape)
			defer p.Stop()
			b.ReportAllocs()
			b.ResetTimer()
			totals, err := p.Measure(b.N)
			b.StopTimer()
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(totals.CPU)/float64(b.N), "cpu-ns/op")
			b.ReportMetric(float64(totals.Mallocs)/float64(b.N), "mallocs/op") // allocs/op is rounded down
		})
	}
}
