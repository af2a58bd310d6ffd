package stdserver

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"testing"

	"github.com/tinehttp/tine/internal/worker"
)

func TestFindLooksThroughEmbedding(t *testing.T) {
	type byValue struct{ http.Server }
	type byPointer struct{ *http.Server }
	type nested struct{ byPointer }
	inner := new(http.Server)
	holder := new(byValue)
	for outer, want := range map[Shutdowner]*http.Server{
		inner: inner, holder: &holder.Server, &byPointer{inner}: inner, &nested{byPointer{inner}}: inner,
		new(byPointer): nil, &struct{ Shutdowner }{inner}: nil, nil: nil,
	} {
		if got := find(outer); got != want {
			t.Errorf("%T: got %p, want %p", outer, got, want)
		}
	}
}

func onBothProtocols(t *testing.T, handler http.Handler, test func(t *testing.T, s *Server, site *httptest.Server)) {
	for name, http2 := range map[string]bool{"HTTP/1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			steps := worker.PrepareDrain()
			defer steps.End()
			site := httptest.NewUnstartedServer(handler)
			site.EnableHTTP2 = http2
			s := Prepare(site.Config, steps)
			site.StartTLS()
			defer site.Close()
			test(t, s, site)
		})
	}
}

func get(t *testing.T, site *httptest.Server) *http.Response {
	resp, err := site.Client().Get(site.URL)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

func TestWriterHasEveryMethodOfTheOriginal(t *testing.T) {
	onBothProtocols(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		original := w.(interface{ Unwrap() http.ResponseWriter }).Unwrap()
		for method := range reflect.TypeOf(original).Methods() {
			if _, has := reflect.TypeOf(w).MethodByName(method.Name); !has {
				t.Errorf("%T lacks %s of %T", w, method.Name, original)
			}
		}
	}), func(t *testing.T, _ *Server, site *httptest.Server) { get(t, site).Body.Close() })
}

func TestDrainEndsAProxiedEventStreamCleanly(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: a\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer upstream.Close()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream.Listener.Addr().String()})
	onBothProtocols(t, proxy, func(t *testing.T, s *Server, site *httptest.Server) {
		resp := get(t, site)
		defer resp.Body.Close()
		served, markServed := context.WithCancel(t.Context())
		markServed()
		drained := make(chan error, 1)
		go func() { drained <- s.Drain(t.Context(), served) }()
		if _, err := io.ReadAll(resp.Body); err != nil {
			t.Errorf("the stream was cut: %v", err)
		}
		s.steps.CloseIdle()
		if err := <-drained; err != nil {
			t.Error(err)
		}
	})
}

func TestHooksAreSharedOnlyFromTheKnownField(t *testing.T) {
	runs := 0
	hook := func() { runs++ }
	type renamed struct{ hooks []func() }
	type retyped struct{ onShutdown map[int]func() }
	for _, server := range []any{&renamed{[]func(){hook}}, &retyped{map[int]func(){0: hook}}} {
		if hooks := shareHooks(server); hooks != nil {
			t.Errorf("%T gave %d hooks", server, len(hooks))
		}
	}

	server := new(http.Server)
	server.RegisterOnShutdown(hook)
	for _, shared := range shareHooks(server) {
		shared()
		shared()
	}
	if runs != 1 {
		t.Errorf("the hook ran %d times: has net/http renamed its field?", runs)
	}
}
