package interop

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/nethttp"
)

func chiRouter() http.Handler {
	r := chi.NewRouter()
	r.Use(middleware.RequestID, middleware.GetHead, middleware.StripSlashes, middleware.Compress(5), middleware.Timeout(time.Minute))
	r.Use(func(next http.Handler) http.Handler { // as loggers do
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(middleware.NewWrapResponseWriter(w, r.ProtoMajor), r)
		})
	})
	r.Mount("/debug", middleware.Profiler())
	r.Get("/ping", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	r.Route("/users/{user}", func(r chi.Router) {
		r.Get("/", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/plain")
			fmt.Fprint(w, chi.URLParam(r, "user"), middleware.GetReqID(r.Context()))
		})
		r.With(middleware.RequestSize(5)).Post("/notes", func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			fmt.Fprint(w, string(body), err)
		})
		r.Method(http.MethodGet, "/moved", nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
			ctx.WriteString(chi.URLParam(nethttp.Request(ctx), "user"))
		}))
	})
	r.Get("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	r.Get("/hijack", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nhijacked")
	})
	return r
}

// firstLine describes a response up to the end of its body's first line.
func firstLine(t *testing.T, method, url, body string) string {
	req := must(http.NewRequestWithContext(boundedContext(t), method, url, strings.NewReader(body)))
	req.Header.Set("X-Request-Id", "#7")
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	line, err := bufio.NewReader(resp.Body).ReadString('\n')
	resp.Header.Del("Date")
	return fmt.Sprintln(resp.Status, line, err, resp.Header, resp.Uncompressed)
}

func TestChiBehavesAsOnNetHTTP(t *testing.T) {
	peer := httptest.NewServer(chiRouter())
	defer peer.Close()
	ours := "http://" + serve(t, nethttp.NewServer(chiRouter()))
	for _, c := range []struct{ method, path, body, want string }{
		{"GET", "/users/ada/", "", "200 OK ada#7"},
		{"HEAD", "/ping", "", "200 OK"},
		{"POST", "/users/ada/notes", "abc", "200 OK abc<nil>"},
		{"POST", "/users/ada/notes", "abcdefg", "200 OK abcdehttp: request body too large"},
		{"GET", "/users/ada/moved", "", "200 OK ada"},
		{"DELETE", "/users/ada/notes", "", "405"},
		{"GET", "/nowhere", "", "404"},
		{"GET", "/events", "", "200 OK first"},
		{"GET", "/hijack", "", "200 OK hijacked"},
		{"GET", "/debug/pprof/cmdline", "", "200 OK"},
	} {
		got := firstLine(t, c.method, ours+c.path, c.body)
		want := firstLine(t, c.method, peer.URL+c.path, c.body)
		if got != want || !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %s: want %q first\ntine:     %snet/http: %s", c.method, c.path, c.want, got, want)
		}
	}
}
