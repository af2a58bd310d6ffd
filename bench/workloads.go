package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tinehttp/tine/bench/internal/site"
)

const defaultWorkloads = "keep,keep2,nap,backend,idle"

var workloads = append([]workload{
	{name: "keep", meter: cpuMeter, loads: keep, countAllocs: true, usual: rivalsAnd(tine, fasthttp, nethttp, nginx, floor)},
	{name: "keep2", meter: cpuMeter, loads: keep, procs: 2, cpus: 2, usual: plainRivals},
	{name: "keep2-pinned", meter: cpuMeter, loads: keep, procs: 2, usual: plainRivals},
	{name: "pipe", meter: cpuMeter, loads: []load{{hello.pipelined(16), 512}}, usual: rivalsAnd(nethttp, nginx, floor)},
	{name: "app", meter: cpuMeter, loads: []load{{app, 512}}, usual: rivalsAnd(nethttp, nginx)},
	{name: "apppipe", meter: cpuMeter, loads: []load{{app.pipelined(4), 512}}, usual: rivals},
	{name: "close", meter: cpuMeter, loads: []load{{helloAndClose, 64}}, usual: rivalsAnd(nethttp, nginx, floor)},
	{name: "c1", meter: cpuMeter, loads: []load{{hello, 1}}, usual: rivalsAnd(floor)},
	{name: "c10k", meter: cpuMeter, loads: []load{{hello, 10_000}}, steady: true, usual: rivalsAnd(nethttp, nginx, floor)},
	{name: "nap", meter: cpuMeter, loads: []load{{get("nap", site.PathNap), 512}}, usual: rivals},
	{name: "sleep", meter: cpuMeter, loads: []load{{get("sleep", site.PathSleep), 512}}, usual: rivals},
	{name: "mixed", meter: cpuMeter, usual: rivals, loads: []load{
		{hello, 512}, {get("mutex", site.PathMutex), 32}, {get("compute", site.PathCompute), 1},
	}},
	{name: "backend", meter: cpuMeter, needsBackend: true, usual: rivals, loads: []load{
		{hello, 512}, {get("backend", site.PathBackend), 32},
	}},
	{name: "body-4k", group: "body", meter: cpuMeter, loads: []load{{echo(4 << 10), 512}}, usual: rivals},
	{name: "body-1m", group: "body", meter: cpuMeter, loads: []load{{echo(1 << 20), 16}}, usual: rivals},
	{name: "tls", meter: cpuMeter, loads: keep, tls: true, steady: true, usual: rivalsAnd(nethttp, nginx)},
	{name: "h2", meter: cpuMeter, loads: []load{{hello, 64}}, streams: 32, closed: true, usual: []string{tinePrefork, nethttp, nginx}},
	{name: "h2-tls", meter: cpuMeter, loads: []load{{hello, 64}}, streams: 32, tls: true, stretch: 2, closed: true, usual: []string{tinePrefork, nethttp, nginx}},
	{name: "static-1k", group: "static", meter: cpuMeter, loads: []load{{file(1 << 10), 512}}, files: true, closed: true, usual: []string{tineStatic, nginx}},
	{name: "static-1m", group: "static", meter: cpuMeter, loads: []load{{file(1 << 20), 16}}, files: true, closed: true, usual: []string{tineStatic, nginx}},
	{name: "adapted", meter: cpuMeter, loads: keep, closed: true, usual: []string{tineAdapted, nethttp}},
	{name: "fiber", meter: cpuMeter, loads: []load{{fiberUser, 512}}, closed: true, usual: []string{fiberOnTine, fiberOnFasthttp}},
	{name: "client", meter: clientMeter, closed: true, usual: []string{tineClient, fasthttpClient, nethttpClient}},
	{name: "reference", meter: cpuMeter, loads: keep, unpinned: true, wrkThreads: 4, stretch: 3, usual: rivalsAnd(tine, fasthttp, nethttp)},
	{name: "idle", meter: idleMeter, loads: idle, usual: rivalsAnd(nethttp, nginx)},
	{name: "idle-tls", meter: idleMeter, loads: idle, tls: true, usual: rivals},
	{name: "quiet", meter: quietMeter, loads: keep, unpinned: true, usual: rivalsAnd(tine, nethttp, nginx)},
}, memoryWorkloads()...)

var (
	keep = []load{{hello, 512}}
	idle = []load{{hello, 15_000}}

	rivals      = []string{tinePrefork, fasthttpPrefork}
	plainRivals = []string{tine, fasthttp}
)

func rivalsAnd(others ...string) []string { return slices.Concat(rivals, others) }

// A workload says what the servers are asked, how they are run and what is measured.
type workload struct {
	name   string
	group  string // a second name, which chooses several workloads
	meter  *meter
	loads  []load   // applied at the same time
	shape  string   // what a workload without loads replays from memory
	usual  []string // the servers that take part unless the command line names some
	closed bool     // no others can

	procs      int  // the GOMAXPROCS of servers, which then have one process; 0 leaves it to them
	cpus       int  // how many CPUs the servers get at most; 0 means 1, and the second is the load's
	unpinned   bool // the servers and the load get every CPU
	wrkThreads int  // 0 means 1
	stretch    int  // the length of a turn, in units of -duration; 0 means 1

	streams int // at once on each connection, over HTTP/2; 0 means HTTP/1.1

	tls          bool
	files        bool // the answers are files
	steady       bool // setting up the connections is dear, and is left out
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

// entrants returns those of the chosen servers that can run w or, if none is chosen, its usual ones.
func (w workload) entrants(chosen []server) []server {
	if chosen == nil {
		return slices.DeleteFunc(slices.Clone(servers), func(s server) bool { return !slices.Contains(w.usual, s.name) })
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(s server) bool { return !s.canRun(w) })
}

func workloadNamed(name string) workload {
	return workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })]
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

func file(size int) request {
	r := get("file", fmt.Sprintf("/%d.bin", size))
	r.wantType, r.wantBody = site.TypeBinary, strings.Repeat(bodyFiller, size)
	return r
}

var fiberUser = request{
	kind:     "user",
	target:   "/users/42",
	headers:  hello.headers,
	wantType: "application/json; charset=utf-8",
	wantBody: `{"id":"42","name":"Ada"}`,
}
