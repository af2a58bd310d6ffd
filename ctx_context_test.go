package tine_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
)

type userKey struct{}

type otherKey struct{}

// waysToKeep are the ways in which a job takes a context with it.
var waysToKeep = map[string]func(*tine.RequestCtx) context.Context{
	"itself":           func(ctx *tine.RequestCtx) context.Context { return ctx },
	"detached":         func(ctx *tine.RequestCtx) context.Context { return context.WithoutCancel(ctx) },
	"child":            func(ctx *tine.RequestCtx) context.Context { return context.WithValue(ctx, otherKey{}, 1) },
	"Context":          (*tine.RequestCtx).Context,
	"detached Context": func(ctx *tine.RequestCtx) context.Context { return context.WithoutCancel(ctx.Context()) },
}

// onBothProtocols gives test a way to start a server, which returns a way to ask it.
func onBothProtocols(t *testing.T, test func(t *testing.T, start func(tine.RequestHandler) (*site, func(path, want string)))) {
	t.Run("HTTP1", func(t *testing.T) {
		test(t, func(handler tine.RequestHandler) (*site, func(path, want string)) {
			s := serveFunc(t, onLoop, handler)
			c := s.dial()
			return s, func(path, want string) { c.send(get(path)).expect(200, want) }
		})
	})
	t.Run("HTTP2", func(t *testing.T) {
		test(t, func(handler tine.RequestHandler) (*site, func(path, want string)) {
			s := serveHTTP2(t, onLoop, &tine.Server{Handler: handler})
			p := s.dialHTTP2()
			return s, func(path, want string) { p.expect(p.get(path), 200, want) }
		})
	})
}

// A job is a context that was kept, and the user of its request, if any.
type job struct {
	context context.Context
	user    any
}

type jobList struct {
	mu   sync.Mutex
	jobs []job
}

func (l *jobList) add(j job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs = append(l.jobs, j)
}

func (l *jobList) check(t *testing.T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, j := range l.jobs {
		if got := j.context.Value(userKey{}); got != nil && got != j.user {
			t.Errorf("the job of %v finds the user %v", j.user, got)
		}
	}
}

func TestNoContextShowsAnotherRequestsValues(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, start func(tine.RequestHandler) (*site, func(path, want string))) {
		for _, keep := range waysToKeep {
			var list jobList
			s, ask := start(func(ctx *tine.RequestCtx) {
				j := job{context: keep(ctx)}
				if name := string(ctx.Path()[1:]); name != "" {
					j.user = name
					ctx.SetUserValue(userKey{}, name)
				}
				list.add(j)
				list.check(t)
				fmt.Fprint(ctx, ctx.Context().Value(userKey{}))
			})
			stop, stopped := make(chan struct{}), make(chan struct{})
			go func() { // for the race detector
				defer close(stopped)
				for {
					select {
					case <-stop:
						return
					default:
						list.check(t)
						runtime.Gosched()
					}
				}
			}()
			for range 120 { // enough for the server to begin reuse
				ask("/", "<nil>")
			}
			for _, name := range []string{"alice", "bob", "carol"} {
				ask("/"+name, name)
				ask("/", "<nil>")
			}
			close(stop)
			<-stopped
			for _, line := range s.log.take() {
				if !strings.Contains(line, "ctx.Value hides") {
					t.Errorf("logged %q", line)
				}
			}
		}
	})
}

func TestContextsKeepTheirOwnValues(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, start func(tine.RequestHandler) (*site, func(path, want string))) {
		for way, keep := range waysToKeep {
			var list jobList
			_, ask := start(func(ctx *tine.RequestCtx) {
				kept := keep(ctx)
				if name := string(ctx.Path()[1:]); name != "" {
					for i := range 5 {
						ctx.SetUserValue(fmt.Sprint("key ", i), i)
					}
					ctx.Request.SetUserValue(userKey{}, name)
					list.add(job{kept, name})
				}
				fmt.Fprint(ctx, kept.Value(userKey{}))
			})
			ask("/", "<nil>")
			for i := range 60 {
				ask(fmt.Sprint("/user", i), fmt.Sprint("user", i))
			}
			list.mu.Lock()
			for _, j := range list.jobs {
				if got := j.context.Value(userKey{}); got != j.user || j.context.Value("key 4") != 4 {
					t.Errorf("%s: the job of %v finds the user %v", way, j.user, got)
				}
			}
			list.mu.Unlock()
		}
	})
}

// A child calls Done and Err of its parent, which may be serving another request by then.
func TestAKeptContextCanGetChildrenAtAnyTime(t *testing.T) {
	onBothProtocols(t, func(_ *testing.T, start func(tine.RequestHandler) (*site, func(path, want string))) {
		var jobs sync.WaitGroup
		_, ask := start(func(ctx *tine.RequestCtx) {
			if ctx.ConnRequestNum() > 60 {
				kept := context.WithValue(ctx, otherKey{}, 1)
				jobs.Go(func() {
					child, cancel := context.WithCancel(kept)
					defer cancel()
					<-child.Done()
				})
			}
		})
		for range 200 {
			ask("/", "")
		}
		jobs.Wait()
	})
}

func TestInitEndsTheEarlierContext(t *testing.T) {
	var ctx tine.RequestCtx
	ctx.SetUserValue(userKey{}, "alice")
	earlier := ctx.Context()
	if got := earlier.Value(userKey{}); got != "alice" {
		t.Errorf("without a server the value is %v", got)
	}
	ctx.Init(new(tine.Request), nil, nil)
	ctx.SetUserValue(userKey{}, "bob")
	if earlier.Value(userKey{}) != nil || earlier.Err() == nil || ctx.Err() != nil {
		t.Errorf("the earlier context has %v and %v, the new one %v", earlier.Value(userKey{}), earlier.Err(), ctx.Err())
	}
}

func TestUserValuesCostOneAllocation(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // as AllocsPerRun will
	s := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) {
		ctx.SetUserValue("user", ctx)
		ctx.SetUserValue(userKey{}, ctx)
		ctx.Response.Header.SetBytesV("Session", ctx.Request.Header.Cookie("sid"))
		ctx.Write(ctx.FormValue("q"))
	})
	request := post("/?r=1", "q=1", "Cookie: sid=2", "Content-Type: application/x-www-form-urlencoded")
	answer := must(io.ReadAll(s.dial().send(request).closeWrite()))
	c, wire := s.dial(), []byte(request)
	if n := testing.AllocsPerRun(200, func() {
		must(c.Write(wire))
		must(io.ReadFull(c.Conn, answer))
	}); n != 1 {
		t.Errorf("%v allocations", n)
	}
}
