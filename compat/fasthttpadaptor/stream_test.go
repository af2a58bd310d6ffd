package fasthttpadaptor_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

// awaitHead returns once the response has begun.
func awaitHead(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := bufio.NewReader(conn).ReadByte(); err != nil {
		t.Fatal(err)
	}
}

func awaitEnd(t *testing.T, ended <-chan struct{}) {
	t.Helper()
	select {
	case <-ended:
	case <-time.After(8 * time.Second):
		t.Fatal("the handler goes on")
	}
}

func TestAnEndlessHandlerEndsWithItsClientOrItsServer(t *testing.T) {
	handlers := map[string]http.HandlerFunc{
		"Done": func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			if r.Context().Err() == nil {
				t.Error("Done is closed, and Err is nil")
			}
		},
		"a child context": func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			child, cancel := context.WithCancel(r.Context())
			defer cancel()
			<-child.Done()
		},
		"CloseNotify": func(w http.ResponseWriter, _ *http.Request) {
			gone := w.(http.CloseNotifier).CloseNotify() //nolint:staticcheck // frameworks still call it
			w.(http.Flusher).Flush()
			<-gone
		},
	}
	for name, handler := range handlers {
		for _, shutdown := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", shutdown ", shutdown), func(t *testing.T) {
				ended := make(chan struct{})
				s := &fasthttp.Server{Handler: adapt(func(w http.ResponseWriter, r *http.Request) {
					defer close(ended)
					handler(w, r)
				})}
				conn := send(t, s, wireGet)
				awaitHead(t, conn)
				if shutdown {
					go func() { _ = s.ShutdownWithContext(t.Context()) }() // only its start matters
				} else {
					conn.Close()
				}
				awaitEnd(t, ended)
			})
		}
	}
}

func TestAHandlerThatFlushesAfterItsTimeoutIsNotLeftBlocked(t *testing.T) {
	answered, ended := make(chan struct{}), make(chan struct{})
	late := adapt(func(w http.ResponseWriter, _ *http.Request) {
		defer close(ended)
		<-answered
		w.(http.Flusher).Flush()
		for range 100 {
			fmt.Fprint(w, "late")
		}
	})
	if a := get(t, fasthttp.TimeoutHandler(late, time.Millisecond, "too slow")); a.status != 408 {
		t.Errorf("got %+v", a)
	}
	close(answered)
	awaitEnd(t, ended)
}
