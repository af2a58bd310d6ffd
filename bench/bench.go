package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"slices"
	"time"
)

// bench holds what all the measurements of one invocation share.
type bench struct {
	options
	dir      string             // binaries and wrk scripts; removed at the end
	cpus     []int              // those that this program may use
	commands map[string]command // by server name
	tls      tlsSetup
	saved    []result // what saveFile holds, or would hold
}

func (b *bench) serverCPUs(w workload) []int {
	if w.unpinned {
		return b.cpus
	}
	return b.cpus[:min(max(w.cpus, 1), len(b.cpus))]
}

func (b *bench) loadCPUs(w workload) []int {
	if w.unpinned {
		return b.cpus
	}
	return b.cpus[1:2]
}

func (b *bench) turnLength(w workload) time.Duration {
	return b.duration * time.Duration(max(w.stretch, 1))
}

// prepare does all that can fail before the first measurement.
func (b *bench) prepare(ctx context.Context) (err error) {
	if b.saveFile != "" {
		if b.saved, err = loadResults(b.saveFile); errors.Is(err, fs.ErrNotExist) {
			err = saveResults(b.saveFile, []result{})
		}
		if err != nil {
			return err
		}
	}
	if err := raiseDescriptorLimit(); err != nil {
		return err
	}
	if b.tls, err = newTLSSetup(b.dir); err != nil {
		return fmt.Errorf("make a certificate: %w", err)
	}
	if err := installMissing(ctx, "wrk"); err != nil {
		return err
	}
	if slices.ContainsFunc(b.workloads, func(w workload) bool { return w.streams > 0 }) {
		if err := installMissing(ctx, "h2load"); err != nil {
			return err
		}
	}
	return b.prepareServers(ctx)
}

func (b *bench) prepareServers(ctx context.Context) (err error) {
	b.commands = make(map[string]command)
	for _, w := range b.workloads {
		for _, s := range w.entrants(b.servers) {
			if b.commands[s.name] != nil {
				continue
			}
			log.Printf("preparing %s", s.name)
			if b.commands[s.name], err = s.prepare(ctx, b.dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) measureAll(ctx context.Context) ([]result, error) {
	var results []result
	for _, w := range b.workloads {
		entrants := w.entrants(b.servers)
		if len(entrants) == 0 {
			log.Printf("skipping %s, which none of these servers can run", w.name)
			continue
		}
		log.Printf("measuring %s", w.name)
		all, err := w.meter.measure(b, ctx, w, entrants)
		if ctx.Err() != nil {
			return results, context.Cause(ctx)
		}
		if err != nil {
			return results, fmt.Errorf("%s: %w", w.name, err)
		}
		r := result{w.name, b.conditions(), all}
		results, b.saved = append(results, r), merge(b.saved, r)
		if b.saveFile != "" {
			if err := saveResults(b.saveFile, b.saved); err != nil {
				return results, err
			}
		}
	}
	return results, nil
}
