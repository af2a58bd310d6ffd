package tine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestContextEndsWhenTheClientGoes(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		entered := make(chan error)
		ended := make(chan error)
		s := st.Serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			child, cancel := context.WithCancel(ctx.Context())
			defer cancel()
			if ctx.QueryArgs().Has("self") {
				child = ctx
			}
			if ctx.QueryArgs().Has("read") {
				ctx.PostBody()
			}
			entered <- child.Err()
			<-child.Done()
			ended <- child.Err()
		}})
		big := strings.Repeat("b", 20<<10)
		for _, request := range []string{st.Get("/"), st.Get("/?self"), st.Post("/", big), st.Post("/?read", big), st.Get("/") + "GET /pipelined"} {
			c := s.Dial().Send(request)
			if err := st.Await(t, "the handler", entered); err != nil {
				t.Errorf("at first: %v", err)
			}
			c.Close()
			if err := st.Await(t, "the context", ended); !errors.Is(err, context.Canceled) {
				t.Errorf("at last: %v", err)
			}
		}
	})
}

func TestWhatAHandlerMayKeep(t *testing.T) {
	type kept struct {
		path      string
		own, self context.Context
	}
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		keeps := make(chan kept, 2)
		c := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			path := string(ctx.Path())
			fmt.Fprint(ctx, ctx.Context().Err(), ctx.UserValue("path"))
			ctx.SetUserValue("path", path)
			ctx.Done()
			keeps <- kept{path, ctx.Context(), ctx}
		}).Dial()
		c.Send(st.Get("/aaa")).Expect(200, "<nil> <nil>")
		c.Send(st.Get("/bbb")).Expect(200, "<nil> <nil>")
		first := <-keeps
		if first.path != "/aaa" || first.own.Err() == nil || first.self.Err() == nil || first.self.Value("path") != "/aaa" {
			t.Errorf("%q, %v, %v, %v", first.path, first.own.Err(), first.self.Err(), first.self.Value("path"))
		}
	})
}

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
func onBothProtocols(t *testing.T, test func(t *testing.T, start func(tine.RequestHandler) (*st.Server, func(path, want string)))) {
	t.Run("HTTP1", func(t *testing.T) {
		test(t, func(handler tine.RequestHandler) (*st.Server, func(path, want string)) {
			s := st.ServeFunc(t, st.Loop, handler)
			c := s.Dial()
			return s, func(path, want string) { c.Send(st.Get(path)).Expect(200, want) }
		})
	})
	t.Run("HTTP2", func(t *testing.T) {
		test(t, func(handler tine.RequestHandler) (*st.Server, func(path, want string)) {
			s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: handler})
			p := s.DialHTTP2()
			return s, func(path, want string) { p.Expect(p.Get(path), 200, want) }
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
	onBothProtocols(t, func(t *testing.T, start func(tine.RequestHandler) (*st.Server, func(path, want string))) {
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
			stop := make(chan struct{})
			stopped := make(chan struct{})
			go func() { // for the race detector
				defer close(stopped)
				for {
					select {
					case <-stop:
						return
					default:
						list.check(t)
						time.Sleep(50 * time.Microsecond) // a loop that only yields would keep one P from its sockets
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
			for _, line := range s.Log.Take() {
				if !strings.Contains(line, "ctx.Value hides") {
					t.Errorf("logged %q", line)
				}
			}
		}
	})
}

func TestContextsKeepTheirOwnValues(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, start func(tine.RequestHandler) (*st.Server, func(path, want string))) {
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
	onBothProtocols(t, func(_ *testing.T, start func(tine.RequestHandler) (*st.Server, func(path, want string))) {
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
