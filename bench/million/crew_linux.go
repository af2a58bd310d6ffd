package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// An order tells a load process to open connections or to make requests.
type order struct {
	Conns int  // how many to have opened
	Host  byte // from 127.0.0.Host

	Rate int // requests a second
	For  time.Duration
}

// A tally answers an order that is carried out. It counts from the start of the run.
type tally struct {
	Open        int
	Answers     int64
	Errors      int
	FirstError  string
	LongestIdle time.Duration
}

func (t tally) plus(u tally) tally {
	return tally{
		t.Open + u.Open, t.Answers + u.Answers, t.Errors + u.Errors,
		cmp.Or(t.FirstError, u.FirstError), max(t.LongestIdle, u.LongestIdle),
	}
}

// A crew is the director's lines to the load processes.
type crew []line

type line struct {
	orders  *json.Encoder
	tallies *json.Decoder
}

func startCrew(size int) (crew, error) {
	c := make(crew, size)
	for i := range c {
		cmd, err := again(context.Background(), "load", "GOMAXPROCS=1")
		if err != nil {
			return nil, err
		}
		input, inputErr := cmd.StdinPipe()
		output, outputErr := cmd.StdoutPipe()
		if err := cmp.Or(inputErr, outputErr); err != nil {
			return nil, err
		}
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		c[i] = line{json.NewEncoder(input), json.NewDecoder(output)}
	}
	return c, nil
}

// do gives every process its order, and adds up their tallies.
func (c crew) do(orderFor func(i int) order) (sum tally, err error) {
	for i, l := range c {
		if err := l.orders.Encode(orderFor(i)); err != nil {
			return sum, fmt.Errorf("load process %d: %w", i, err)
		}
	}
	for i, l := range c {
		var t tally
		if err := l.tallies.Decode(&t); err != nil {
			return sum, fmt.Errorf("load process %d: %w", i, err)
		}
		sum = sum.plus(t)
	}
	return sum, nil
}

// obey is a load process. Between orders it keeps its connections alive.
func obey(input io.Reader, output io.Writer) error {
	l, err := newLoader(serverAddr)
	if err != nil {
		return err
	}
	orders := make(chan order)
	go func() {
		defer close(orders)
		decoder := json.NewDecoder(input)
		for o := (order{}); decoder.Decode(&o) == nil; {
			orders <- o
		}
	}()
	for {
		select {
		case o, ok := <-orders:
			if !ok {
				return nil
			}
			l.open(o.Conns, o.Host)
			l.offer(o.Rate, o.For)
			if err := json.NewEncoder(output).Encode(l.tally); err != nil {
				return err
			}
		default:
			l.tick()
		}
	}
}
