package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine/client"
)

func TestStaleConnectionIsNotUsed(t *testing.T) {
	t.Parallel()
	endings := map[string]func(*peer){
		"closed":      func(p *peer) { p.Close() },
		"408":         func(p *peer) { p.say("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n"); p.Close() },
		"unsolicited": func(p *peer) { p.say("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nno") },
	}
	eachKind(t, func(t *testing.T, c *client.Client, mock func(func(*peer)) string) {
		urls := map[string]string{}
		idle := make(chan struct{})
		var ended sync.WaitGroup
		for name, end := range endings {
			for _, method := range []string{"GET", "POST", "stream"} {
				ended.Add(1)
				url := mock(func(p *peer) {
					if p.number > 1 {
						p.answerAll(okReply)
						return
					}
					defer ended.Done()
					p.head()
					p.say(okReply)
					<-idle
					end(p)
				})
				fetch(t, c, "GET", url)
				urls[method+" "+name] = url
			}
		}
		close(idle)
		ended.Wait()
		time.Sleep(200 * time.Millisecond) // the age of the close is the case under test
		for name, url := range urls {
			req := request(strings.Fields(name)[0], url, "")
			if strings.HasPrefix(name, "stream") {
				req.SetBodyStream(strings.NewReader("x"), 1)
			}
			equal(t, name, string(do(t, c, req).Body()), "ok")
		}
	})
}

func TestBytesAfterAResponseEndTheConnection(t *testing.T) {
	eachKind(t, func(t *testing.T, c *client.Client, mock func(func(*peer)) string) {
		url := mock(func(p *peer) { p.answerAll(okReply + "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nno") })
		equal(t, "bodies", fetch(t, c, "GET", url)+fetch(t, c, "GET", url), "okok")
	})
}

// The poller has already reported the end of the input when the next request starts.
func TestHalfCloseRightAfterAResponse(t *testing.T) {
	url := mock(t, func(p *peer) {
		p.head()
		p.say(okReply)
		_ = p.Conn.(interface{ CloseWrite() error }).CloseWrite()
	})
	c := use(t, &client.Client{ReadTimeout: 3 * time.Second})
	for range 10 {
		equal(t, "body", fetch(t, c, "GET", url), "ok")
	}
}

func TestOnlySafeRequestsAreResentUnasked(t *testing.T) {
	eachKind(t, func(t *testing.T, c *client.Client, mock func(func(*peer)) string) {
		for method, want := range map[string]int32{"GET": 2, "OPTIONS": 2, "POST": 1, "PUT": 1, "DELETE": 1, "PATCH": 1} {
			var seen atomic.Int32
			url := mock(func(p *peer) {
				for head := p.head(); head != ""; head = p.head() {
					if strings.Contains(head, "/drop") && seen.Add(1) == 1 {
						p.Close()
					}
					p.say(okReply)
				}
			})
			fetch(t, c, "GET", url)
			err := c.Do(t.Context(), request(method, url+"/drop", ""), new(client.Response))
			if want == 1 {
				equal(t, "sent", failure(t, err, client.StepReadHead, client.ErrConnectionClosed).Sent, true)
			} else {
				equal(t, method, err, nil)
			}
			equal(t, method+" requests", seen.Load(), want)
		}
	})
}

func TestRetryIsAsked(t *testing.T) {
	url := mock(t, func(p *peer) {
		p.head()
		if p.number == 3 {
			p.say(okReply)
		}
		p.Close()
	})
	var attempts []int
	c := use(t, &client.Client{Retry: func(_ *client.Request, attempt int, err *client.Error) bool {
		attempts = append(attempts, attempt)
		return err.Sent
	}})
	equal(t, "body", fetch(t, c, "POST", url), "ok")
	c.CloseIdleConnections()
	req := request("POST", url, "")
	req.SetBodyStream(strings.NewReader("x"), 1)
	fails(t, c.Do(t.Context(), req, new(client.Response)), client.StepReadHead, client.ErrConnectionClosed)
	equal(t, "attempts", fmt.Sprint(attempts), "[1 2]")
}

func TestManyCallersShareFewConnections(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) })
	c := use(t, &client.Client{MaxConnsPerHost: 4})
	run := func(timeout func(i int) time.Duration, tolerated error) {
		var callers sync.WaitGroup
		for caller := range 32 {
			callers.Go(func() {
				for i := range 30 {
					path := fmt.Sprint("/", caller, "/", i)
					resp := new(client.Response)
					ctx, cancel := context.WithTimeout(t.Context(), timeout(i))
					if err := c.Do(ctx, request([]string{"GET", "POST"}[i%2], s.URL+path, ""), resp); err == nil {
						equal(t, "body", string(resp.Body()), path)
					} else if !errors.Is(err, tolerated) {
						t.Error(err)
					}
					cancel()
				}
			})
		}
		callers.Wait()
	}
	run(func(int) time.Duration { return time.Minute }, nil)
	equal(t, "at most 4 connections", s.conns.Load() <= 4, true)
	run(func(i int) time.Duration { return time.Duration(i) * 200 * time.Microsecond }, context.DeadlineExceeded)
}

func TestWaitingForAConnection(t *testing.T) {
	url := mock(t, func(p *peer) { p.answerAll("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n") })
	full := func(c *client.Client) (*client.Client, *client.Response) {
		c.MaxConnsPerHost = 1
		return use(t, c), openStream(t.Context(), t, c, request("GET", url, ""))
	}
	for c, cause := range map[*client.Client]error{
		{NoWait: true}:                    client.ErrNoFreeConn,
		{WaitTimeout: time.Millisecond}:   client.ErrNoFreeConn,
		{Timeout: 300 * time.Millisecond}: client.ErrTimeout,
	} {
		full(c)
		req := request("GET", url, "")
		req.SetTimeout(c.Timeout / 100)
		equal(t, "sent", failure(t, c.Do(t.Context(), req, new(client.Response)), client.StepWait, cause).Sent, false)
	}

	c, holder := full(&client.Client{})
	ctx, cancel := context.WithCancel(t.Context())
	errs := make(chan error)
	for i, ctx := range []context.Context{ctx, t.Context()} {
		go func() { errs <- c.Do(ctx, request("HEAD", url, ""), new(client.Response)) }()
		await(t, "it waits", func() bool { return c.Stats().Waiting == i+1 })
	}
	cancel()
	fails(t, <-errs, client.StepWait, context.Canceled)
	holder.Reset()
	equal(t, "the next in line", <-errs, nil)
}

func TestIdleConnectionsAreLimited(t *testing.T) {
	closed := make(chan string, 9)
	start := func(name string) string {
		return mock(t, func(p *peer) { p.answerAll(okReply); closed <- name })
	}
	fetch(t, use(t, &client.Client{IdleTimeout: 10 * time.Millisecond}), "GET", start("idle"))
	equal(t, "closed", <-closed, "idle")
	fetch(t, use(t, &client.Client{MaxConnAge: time.Nanosecond}), "GET", start("old"))
	equal(t, "closed", <-closed, "old")
	c := use(t, &client.Client{MaxIdleConns: 2})
	for _, name := range []string{"first", "second", "third"} {
		fetch(t, c, "GET", start(name))
	}
	equal(t, "closed", <-closed, "first")
	equal(t, "pools", c.Stats(), client.Stats{Open: 2, Idle: 2})
}

// A POST that crosses the server's close could not be resent.
func TestConnectionIsNotUsedNearTheServersIdleLimit(t *testing.T) {
	t.Parallel()
	for hint, kept := range map[string]bool{"timeout=1": false, "max=5, Timeout = 1": false, "timeout=5, max=1": true, "timeout=soon": true} {
		t.Run(hint, func(t *testing.T) {
			t.Parallel()
			c := use(t, &client.Client{})
			url := mock(t, func(p *peer) {
				p.answerAll(fmt.Sprintf("HTTP/1.1 200 OK\r\nKeep-Alive: %s\r\nContent-Length: 1\r\n\r\n%d", hint, p.number))
			})
			first := fetch(t, c, "POST", url)
			time.Sleep(600 * time.Millisecond)
			equal(t, "the connection was kept", fetch(t, c, "POST", url) == first, kept)
		})
	}
}

func TestIdleLimitHoldsAmongManyHostsAndCallers(t *testing.T) {
	const maxIdle = 8
	c := piped(t, &client.Client{MaxIdleConns: maxIdle}, func(p *peer) { p.answerAll(okReply) })
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Go(func() {
			for i := range 100 {
				_, err := c.Get(t.Context(), fmt.Sprintf("http://h%d.test/", (caller*i)%50))
				if idle := c.Stats().Idle; err != nil || idle > maxIdle {
					t.Errorf("%d connections are idle, error %v", idle, err)
					return
				}
			}
		})
	}
	callers.Wait()
	equal(t, "pools", c.Stats(), client.Stats{Open: maxIdle, Idle: maxIdle})
}
