package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tinehttp/tine/client"
)

// slowAt returns a client whose calls take a minute at one step.
func slowAt(t *testing.T, step client.Step) *client.Client {
	pause := func(at client.Step) {
		if at == step {
			time.Sleep(time.Minute)
		}
	}
	c := piped(t, &client.Client{MaxConnsPerHost: 1}, func(p *peer) {
		pause(client.StepWrite)
		p.head()
		_, _ = io.CopyN(io.Discard, p.in, uploadSize)
		pause(client.StepReadHead)
		p.say(okReply[:len(okReply)-1])
		pause(client.StepReadBody)
		p.say("k")
	})
	dial := c.Dial
	if step == client.StepDial {
		c.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			select {
			case <-time.After(time.Minute):
				return dial(ctx, network, address)
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
	return c
}

func TestCallersLimitOutranksTheDefaults(t *testing.T) {
	for step, field := range map[client.Step]func(*client.Client) *time.Duration{
		client.StepWait: func(c *client.Client) *time.Duration { return &c.WaitTimeout },
		client.StepDial: dialTimeout, client.StepWrite: writeTimeout, client.StepReadHead: readTimeout, client.StepReadBody: readTimeout,
	} {
		byDefault := 30 * time.Second
		if step == client.StepDial {
			byDefault = 10 * time.Second
		}
		for way, want := range map[string]time.Duration{
			"none": byDefault, "context": time.Minute, "Timeout": time.Minute, "SetTimeout": time.Minute, "the step's own too": 5 * time.Second,
		} {
			t.Run(fmt.Sprint(step, "/", way), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					c := slowAt(t, step)
					req := request("POST", "http://h.test/", "")
					ctx := t.Context()
					req.SetBodyRaw(make([]byte, uploadSize))
					switch way {
					case "context":
						var cancel context.CancelFunc
						ctx, cancel = context.WithTimeout(ctx, 2*time.Minute)
						defer cancel()
					case "Timeout":
						c.Timeout = 2 * time.Minute
					case "SetTimeout":
						req.SetTimeout(2 * time.Minute)
					case "the step's own too":
						c.Timeout = 2 * time.Minute
						*field(c) = want
					}
					if step == client.StepWait {
						time.AfterFunc(time.Minute, must(c.Borrow(t.Context(), false, "h.test")).Discard)
					}
					start := time.Now()
					err := c.Do(ctx, req, new(client.Response))
					equal(t, fmt.Sprint("success: ", err), err == nil, want == time.Minute)
					equal(t, "time taken, on the test's clock", time.Since(start), want)
					if failure, ok := errors.AsType[*client.Error](err); ok {
						equal(t, "step", failure.Step, step)
					}
					time.Sleep(time.Minute) // the peer's pause
				})
			})
		}
	}
}

func TestEachCallOnAConnectionHasItsOwnDefaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := piped(t, &client.Client{}, func(p *peer) {
			for p.head() != "" {
				time.Sleep(time.Minute)
				p.say(okReply)
			}
		})
		req := request("GET", "http://h.test/", "")
		req.SetTimeout(time.Hour)
		do(t, c, req)
		req.SetTimeout(0)
		fails(t, c.Do(t.Context(), req, new(client.Response)), client.StepReadHead, client.ErrTimeout)
		time.Sleep(time.Minute) // the peer's pause
	})
}
