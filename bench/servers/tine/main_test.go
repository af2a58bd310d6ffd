package main

import (
	"testing"

	"github.com/tinehttp/tine"

	"github.com/tinehttp/tine/bench/internal/replay"
	"github.com/tinehttp/tine/bench/internal/replay/replaytest"
)

func BenchmarkMemory(b *testing.B) {
	replaytest.Benchmark(b, replay.HTTP1, func() replay.ServeFunc { return (&tine.Server{Handler: routes(nil)}).Serve })
}

func BenchmarkHTTP2(b *testing.B) {
	replaytest.Benchmark(b, replay.HTTP2, func() replay.ServeFunc {
		return (&tine.Server{Handler: routes(nil), CleartextHTTP2: true}).Serve
	})
}
