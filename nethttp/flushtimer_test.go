package nethttp_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/nethttp"
)

type blockingReader <-chan struct{}

func (r blockingReader) Read([]byte) (int, error) {
	<-r
	return 0, io.EOF
}

func TestOutputLeavesWithoutAFlush(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("x", 5000)
	for name, c := range map[string]struct {
		arrives int
		write   func(http.ResponseWriter, *http.Request)
	}{
		"one write": {3000, func(w http.ResponseWriter, _ *http.Request) { must(io.WriteString(w, text)) }},
		"lines": {3000, func(w http.ResponseWriter, _ *http.Request) {
			for range 100 {
				must(io.WriteString(w, text[:70]))
			}
		}},
		"after a flush": {3000, func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			must(io.WriteString(w, text))
		}},
		"after a full buffer": {41_000, func(w http.ResponseWriter, _ *http.Request) {
			must(io.WriteString(w, strings.Repeat(text, 8)))
			must(io.WriteString(w, text+text))
		}},
		"copied": {512, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, struct{ io.Reader }{io.MultiReader(strings.NewReader(text[:600]), blockingReader(r.Context().Done()))})
		}},
	} {
		handler := func(w http.ResponseWriter, r *http.Request) {
			c.write(w, r)
			<-r.Context().Done()
		}
		t.Run(name, func(t *testing.T) {
			onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) {
				conn := dial(t, serve(handler)).send(request("GET /"))
				defer conn.Close()
				expectText(t, conn.expect(200).Body, strings.Repeat("x", c.arrives))
			})
			expectText(t, postHTTP2(t, tineHTTP2(t, http.HandlerFunc(handler)), nil).Body, strings.Repeat("x", c.arrives))
		})
	}
}

func TestAPanicInALateFlushIsTheRequests(t *testing.T) {
	lines := make(logLines, 9)
	inner := nethttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(w.Write(make([]byte, 5000)))
		<-r.Context().Done()
	}))
	addr := serveTine(t, &tine.Server{Logger: lines, Handler: func(ctx *tine.RequestCtx) {
		ctx.SwapFlushHook(func(*tine.RequestCtx) error { panic("in the hook") })
		inner(ctx)
	}})
	dial(t, addr).send(request("GET /")).expect(500)
	equal(t, strings.Contains(await(t, lines), "in the hook"), true)
}
