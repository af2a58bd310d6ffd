package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/tinehttp/tine/bench/internal/procfs"
)

// connBytes is a generous guess at a connection's memory, in the kernel and at
// both ends. It only has to keep one step from passing the reserve.
const connBytes = 16 << 10

// A director takes the server and the load through a run. It stops neither: they end with it.
type director struct {
	options
	master      int
	crew        crew
	socketLimit int64

	peak   procfs.Memory // of the workers
	lowest machine       // when the least memory was available
}

func direct(opts options) (err error) {
	d := &director{options: opts}
	if err := raiseLoopback(); err != nil {
		return err
	}
	if d.socketLimit, err = strconv.ParseInt(os.Getenv(socketLimitVariable), 10, 64); err != nil {
		return err
	}
	if d.master, err = startServer(); err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	if d.crew, err = startCrew(opts.workers); err != nil {
		return fmt.Errorf("start the load: %w", err)
	}
	before, err := d.climb()
	if err != nil {
		return err
	}
	if before.Open == 0 {
		return errors.New("no connection was opened")
	}
	log.Printf("offering %d requests a second for %v", d.rate, d.hold)
	start := time.Now()
	after, err := d.offer()
	if err != nil {
		return err
	}
	d.report(after, after.Answers-before.Answers, time.Since(start))
	if after.Errors > 0 {
		return errors.New("the first error was: " + after.FirstError)
	}
	return nil
}

// climb opens connections in steps, until there are enough, memory is short or one fails.
func (d *director) climb() (tally, error) {
	var t tally
	for t.Open < d.conns && t.Errors == 0 {
		m, err := d.look()
		if err != nil {
			return t, err
		}
		next := min(t.Open+d.step, d.conns)
		if err := m.roomFor(int64(next-t.Open) * connBytes); err != nil {
			log.Printf("going no higher: %v", err)
			break
		}
		t, err = d.crew.do(func(i int) order { return order{Host: byte(2 + i), Conns: share(next, i, d.workers)} })
		if err != nil {
			return t, err
		}
		if m, err = d.look(); err != nil {
			return t, err
		}
		log.Printf("%d connections; workers' RSS %s, TCP buffers %s, available %s", t.Open, mib(d.peak.RSS), mib(m.sockets), mib(m.available))
	}
	return t, nil
}

// offer has the load make its requests, and watches the memory meanwhile.
func (d *director) offer() (tally, error) {
	var t tally
	done := make(chan error, 1)
	go func() {
		var err error
		t, err = d.crew.do(func(i int) order { return order{Rate: share(d.rate, i, d.workers), For: d.hold} })
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return t, err
		case <-time.After(min(d.hold/2, 3*time.Second)):
		}
		m, err := d.look()
		if err == nil {
			err = m.roomFor(0)
		}
		if err != nil {
			return tally{}, err
		}
	}
}

// look reads the memory of the machine and of the workers, and keeps the extremes.
func (d *director) look() (machine, error) {
	pids, err := procfs.Family(d.master)
	if err != nil {
		return machine{}, err
	}
	if len(pids)-1 != d.workers {
		return machine{}, fmt.Errorf("the server has %d workers, not %d", len(pids)-1, d.workers)
	}
	workers, err := procfs.Resident(pids[1:])
	if err != nil {
		return machine{}, err
	}
	d.peak = procfs.Memory{RSS: max(d.peak.RSS, workers.RSS), PSS: max(d.peak.PSS, workers.PSS)}
	m, err := readMachine(d.socketLimit)
	if d.lowest.total == 0 || m.available < d.lowest.available {
		d.lowest = m
	}
	return m, err
}

func (d *director) report(t tally, answers int64, elapsed time.Duration) {
	fmt.Printf("connections held   %d of %d, on %d workers\n", t.Open, d.conns, d.workers)
	fmt.Printf("requests a second  %.0f answered of %d offered, over %.1f s\n", float64(answers)/elapsed.Seconds(), d.rate, elapsed.Seconds())
	fmt.Printf("errors             %d, with %d right answers in all\n", t.Errors, t.Answers)
	fmt.Printf("longest idle time  %.1f s\n", t.LongestIdle.Seconds())
	fmt.Printf("workers' memory    RSS %s, PSS %s, at the peak\n", mib(d.peak.RSS), mib(d.peak.PSS))
	fmt.Printf("machine's memory   %s of %s available at the least, with %s in TCP buffers\n",
		mib(d.lowest.available), mib(d.lowest.total), mib(d.lowest.sockets))
}
