package main

import (
	"context"
	"slices"
	"strings"

	"github.com/tinehttp/tine/bench/internal/site"
)

const defaultWorkloads = "keep,keep2,nap,backend,idle"

var workloads = append([]workload{
	{name: "keep", meter: cpuMeter, loads: []load{{hello, 512}}, countAllocs: true},
	{name: "keep2", meter: cpuMeter, loads: []load{{hello, 512}}, only: plainRivals, procs: 2, cpus: 2},
	{name: "keep2-pinned", meter: cpuMeter, loads: []load{{hello, 512}}, only: plainRivals, procs: 2},
	{name: "pipe", meter: cpuMeter, loads: []load{{hello.pipelined(16), 512}}},
	{name: "app", meter: cpuMeter, loads: []load{{app, 512}}},
	{name: "close", meter: cpuMeter, loads: []load{{helloAndClose, 64}}},
	{name: "c1", meter: cpuMeter, loads: []load{{hello, 1}}},
	{name: "nap", meter: cpuMeter, loads: []load{{get("nap", site.PathNap), 512}}},
	{name: "sleep", meter: cpuMeter, loads: []load{{get("sleep", site.PathSleep), 512}}},
	{name: "mixed", meter: cpuMeter, loads: []load{
		{hello, 512}, {get("mutex", site.PathMutex), 32}, {get("compute", site.PathCompute), 1},
	}},
	{name: "backend", meter: cpuMeter, needsBackend: true, loads: []load{
		{hello, 512}, {get("backend", site.PathBackend), 32},
	}},
	{name: "body-4k", group: "body", meter: cpuMeter, loads: []load{{echo(4 << 10), 512}}},
	{name: "body-1m", group: "body", meter: cpuMeter, loads: []load{{echo(1 << 20), 16}}},
	{name: "idle", meter: idleMeter, loads: []load{{hello, 15_000}}},
}, memoryWorkloads()...)

var (
	plainRivals  = []string{"tine", "fasthttp"}
	plainServers = []string{"tine", "fasthttp", "nethttp"}
)

// A workload says what the servers are asked, how they are run and what is measured.
type workload struct {
	name  string
	group string // a second name, which chooses several workloads
	meter *meter
	loads []load // applied at the same time
	shape string // what a workload without loads replays from memory

	only         []string // the servers that take part; nil means all
	procs        int      // the servers' GOMAXPROCS; 0 leaves it to the runtime
	cpus         int      // how many CPUs the servers get at most; 0 means 1, and the second is the load's
	needsBackend bool
	countAllocs  bool // needs a single serving process
}

// A meter is a way to measure. Workloads with the same meter share a table in the report.
type meter struct {
	measure func(*bench, context.Context, workload, []server) ([]series, error)
	columns []column
}

// A load is a number of connections that all make the same request.
type load struct {
	request
	conns int
}

func (w workload) names() (own, group string) { return w.name, w.group }

// entrants returns those of the chosen servers that take part in w.
func (w workload) entrants(chosen []server) []server {
	return slices.DeleteFunc(slices.Clone(chosen), func(s server) bool {
		return w.only != nil && !slices.Contains(w.only, s.name)
	})
}

var hello = get("hello", site.PathHello)

var helloAndClose = request{
	kind:     "hello",
	target:   site.PathHello,
	headers:  []string{"Host: localhost", site.AcceptText, "Connection: close"},
	wantType: site.TypeText,
	wantBody: site.Hello,
}

var app = request{
	kind:     "app",
	target:   site.PathApp + "?page=2&user=48151623",
	headers:  site.BrowserHeaders,
	wantType: site.TypeJSON,
	wantBody: `{"user":"48151623","session":"5f2b8c1e9a7d4036b1c8e4f7a2d90b63","language":"en-GB,en;q=0.9"}`,
}

func get(kind, target string) request {
	return request{
		kind:     kind,
		target:   target,
		headers:  []string{"Host: localhost", site.AcceptText, "Connection: keep-alive"},
		wantType: site.TypeText,
		wantBody: site.Hello,
	}
}

func echo(size int) request {
	r := get("echo", site.PathEcho)
	r.headers = append(r.headers, "Content-Type: "+site.TypeBinary)
	r.bodySize = size
	r.wantType, r.wantBody = site.TypeBinary, strings.Repeat(bodyFiller, size)
	return r
}
