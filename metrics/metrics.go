// Package metrics serves the figures of a service to Prometheus. They are totals
// for the whole service, whichever prefork worker answers, and no counter goes
// backwards when a worker crashes or is reloaded. The same code runs without prefork.
//
// Every [tine.Server] counts by itself, so there is only [Handler] to route to.
// [NewCounter] adds counters of the program's own.
package metrics

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/stats"
	"github.com/tinehttp/tine/internal/worker"
)

// ContentType is the media type of the text that [Write] writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

var (
	classNames = [stats.Classes]string{"other", "1xx", "2xx", "3xx", "4xx", "5xx"}
	limitNames = [stats.Limits]string{
		stats.HeadSize:      "head_size",
		stats.BodySize:      "body_size",
		stats.HeadTimeout:   "head_timeout",
		stats.Stall:         "stall",
		stats.Handlers:      "handlers",
		stats.BufferedBytes: "buffered_bytes",
		stats.Descriptors:   "descriptors",
	}
)

// Handler answers any request with the metrics. It answers 500 if the shared
// memory cannot be read: one process's figures would look like a reset.
func Handler(ctx *tine.RequestCtx) {
	ctx.SetContentType(ContentType)
	if err := Write(ctx); err != nil {
		ctx.Error(err.Error(), tine.StatusInternalServerError)
	}
}

// Write writes the metrics in Prometheus's text format, in one call to w. It
// writes nothing if the shared memory cannot be read.
func Write(w io.Writer) error {
	totals, err := stats.Sum()
	if err != nil {
		return fmt.Errorf("metrics: %w", err)
	}
	counters, err := sharedRegistry()
	if err != nil {
		return fmt.Errorf("metrics: %w", err)
	}
	var p page
	p.addServer(&totals)
	p.addWorkers()
	p.addCounters(counters.all())
	_, err = p.WriteTo(w)
	return err
}

func (p *page) addServer(totals *stats.Totals) {
	p.family("tine_requests_total", "counter", "Requests answered, by the class of their status.")
	for class, name := range classNames {
		p.sample(label("class", name), totals.ByClass[class])
	}

	p.family("tine_request_duration_seconds", "histogram", "Time taken to answer a request.")
	var count uint64
	for bucket, n := range totals.ByBucket {
		bound := "+Inf"
		if bucket < len(stats.Bounds) {
			bound = strconv.FormatFloat(stats.Bounds[bucket].Seconds(), 'f', -1, 64)
		}
		count += n
		p.sample("_bucket"+label("le", bound), count)
	}
	p.sample("_sum", totals.Seconds)
	p.sample("_count", count)

	p.family("tine_open_connections", "gauge", "Connections that are open now.")
	p.sample("", totals.Open)

	p.family("tine_refusals_total", "counter", "Times that a limit refused a request or held connections back.")
	for limit, name := range limitNames {
		p.sample(label("limit", name), totals.Refused[limit])
	}
}

func (p *page) addWorkers() {
	crashes, reloads := worker.Restarts()
	p.family("tine_restarts_total", "counter", "Workers that crashed, and reloads of the service.")
	p.sample(label("cause", "crash"), crashes)
	p.sample(label("cause", "reload"), reloads)

	members := slices.Collect(worker.Members())
	if len(members) == 0 { // without prefork, this process is the one worker
		members = []worker.Member{{PID: os.Getpid()}}
	}
	p.family("tine_workers", "gauge", "Worker processes, including those that are starting or draining.")
	p.sample("", len(members))

	bySlot := make(map[int]uint64)
	for _, m := range members {
		if size, known := m.ResidentBytes(); known {
			bySlot[m.Slot] += size
		}
	}
	p.family("tine_worker_resident_memory_bytes", "gauge", "Resident memory of a slot's worker, with that of its predecessors while they drain.")
	for _, slot := range slices.Sorted(maps.Keys(bySlot)) {
		p.sample(label("slot", strconv.Itoa(slot)), bySlot[slot])
	}
}

// addCounters takes the help of a name from its latest series.
func (p *page) addCounters(counters []*Counter) {
	byName := make(map[string][]*Counter)
	for _, c := range counters {
		byName[c.name] = append(byName[c.name], c)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		series := byName[name]
		p.family(name, "counter", series[len(series)-1].help)
		for _, c := range series {
			p.sample(c.labels, c.Value())
		}
	}
}
