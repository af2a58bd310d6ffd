//go:build linux

// Soak loads two preforked servers with every kind of traffic, and checks each answer. One is
// reloaded or loses a worker every few seconds. The other is left alone, so that a leak would show.
//
//	go run -C bench ./soak
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("soak: ")
	length := flag.Duration("duration", 10*time.Minute, "how long to run")
	every := flag.Duration("every", 3*time.Second, "time between two reloads or kills")
	workers := flag.Int("serve", 0, "be a server with this many workers; the soak starts these itself")
	flag.Parse()
	run := func() error { return soak(*length, *every) }
	if *workers > 0 {
		run = func() error { return serve(*workers) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func soak(length, every time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	disrupted, err := start("disrupted", 2)
	if err != nil {
		return err
	}
	defer disrupted.stop()
	steady, err := start("steady", 1)
	if err != nil {
		return err
	}
	defer steady.stop()

	// The first phase lets pools and spare goroutines grow to size.
	var readings [2][]usage
	for i, phase := range []time.Duration{length / 5, length - length/5} {
		loaded, cancel := context.WithTimeout(ctx, phase)
		var all sync.WaitGroup
		all.Go(func() { disrupted.load(loaded) })
		all.Go(func() { steady.load(loaded) })
		err := disrupted.disrupt(loaded, every)
		cancel()
		all.Wait()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		for _, read := range []func() (usage, error){disrupted.masterUsage, steady.workerUsage} {
			u, err := read()
			if err != nil {
				return err
			}
			readings[i] = append(readings[i], u)
		}
	}

	faults := []error{disrupted.report(), steady.report()}
	for i, name := range []string{"the disrupted master", "the steady worker"} {
		fmt.Printf("%s: from %+v to %+v\n", name, readings[0][i], readings[1][i])
		if readings[1][i].exceeds(readings[0][i]) {
			faults = append(faults, fmt.Errorf("%s has grown", name))
		}
	}
	return errors.Join(faults...)
}
