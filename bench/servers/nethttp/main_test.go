package main

import (
	"net/http"
	"testing"

	"github.com/tinehttp/tine/bench/internal/replay"
	"github.com/tinehttp/tine/bench/internal/replay/replaytest"
)

func BenchmarkMemory(b *testing.B) {
	replaytest.Benchmark(b, replay.HTTP1, func() replay.ServeFunc { return (&http.Server{Handler: routes(nil)}).Serve })
}
