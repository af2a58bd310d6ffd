package main

import (
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/tinehttp/tine/bench/internal/replay"
	"github.com/tinehttp/tine/bench/internal/replay/replaytest"
)

func BenchmarkMemory(b *testing.B) {
	replaytest.Benchmark(b, replay.HTTP1, func() replay.ServeFunc { return (&fasthttp.Server{Handler: routes(nil)}).Serve })
}
