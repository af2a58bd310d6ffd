package nethttp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	_ "net/http/pprof"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/nethttp"
)

func echoAsItComes(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	for buf := make([]byte, 64); control.Flush() == nil; {
		n, err := r.Body.Read(buf)
		must(w.Write(buf[:n]))
		if err != nil {
			return
		}
	}
}

func expectDuplex(t *testing.T, addr string) {
	c := dial(t, addr).send(request("POST /", chunked))
	resp := c.expect(200)
	for _, word := range []string{"one", "two"} {
		c.send("3\r\n" + word + "\r\n")
		expectText(t, resp.Body, word)
	}
	c.send("0\r\n\r\n")
	equal(t, resp.text(), "")
}

func TestFullDuplex(t *testing.T) {
	onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) { expectDuplex(t, serve(echoAsItComes)) })
}

func TestContinueIsSentByTheFirstRead(t *testing.T) {
	onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) {
		addr := serve(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/refuse" {
				w.WriteHeader(http.StatusForbidden)
				if r.URL.RawQuery == "flush" {
					w.(http.Flusher).Flush()
				}
				return
			}
			must(w.Write(must(io.ReadAll(r.Body))))
		})
		for _, target := range []string{"/refuse", "/refuse?flush"} {
			c := dial(t, addr).send(request("PUT "+target, "Expect: 100-continue", "Content-Length: 1"))
			equal(t, c.expect(403).Close, true)
			c.Close()
		}
		c := dial(t, addr).send(request("PUT /", "Expect: 100-continue", "Content-Length: 1"))
		c.expect(100)
		equal(t, c.send("x").expect(200).text(), "x")
	})
}

func TestAHangUpReachesTheHandler(t *testing.T) {
	onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) {
		result := make(chan error, 1)
		addr := serve(func(w http.ResponseWriter, r *http.Request) {
			child, cancel := context.WithCancel(r.Context())
			defer cancel()
			gone := w.(http.CloseNotifier).CloseNotify() //nolint:staticcheck // frameworks still call it
			if r.Method == http.MethodPost {
				_, err := io.ReadAll(r.Body)
				result <- err
				return
			}
			w.(http.Flusher).Flush()
			<-gone
			<-child.Done()
			result <- context.Cause(r.Context())
		})
		c := dial(t, addr).send(request("GET /"))
		c.expect(200)
		c.Close()
		equal(t, await(t, result), context.Canceled)
		dial(t, addr).send(request("POST /", "Content-Length: 9") + "abc").Close()
		equal(t, await(t, result), io.ErrUnexpectedEOF)
	})
}

func TestDeadlines(t *testing.T) {
	onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) {
		result := make(chan error, 1)
		addr := serve(func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			var err error
			if r.Method == http.MethodPost {
				_ = control.SetReadDeadline(time.Now().Add(time.Millisecond))
				_, err = io.ReadAll(r.Body)
			} else {
				time.AfterFunc(50*time.Millisecond, func() { _ = control.SetWriteDeadline(time.Now()) })
				for piece := make([]byte, 1<<20); err == nil; {
					_, err = w.Write(piece)
				}
			}
			result <- err
		})
		for _, wire := range []string{request("POST /", "Content-Length: 9"), request("GET /")} {
			c := dial(t, addr).send(wire)
			if err := await(t, result); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%.4s: %v", wire, err)
			}
			c.Close()
		}
	})
}

func TestAHijackedConnectionOutlivesItsHandler(t *testing.T) {
	onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) {
		c := dial(t, serve(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Upgrade", "echo")
			w.WriteHeader(http.StatusSwitchingProtocols)
			conn, buffered, _ := w.(http.Hijacker).Hijack()
			_, late := w.Write([]byte("x"))
			_, _, again := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, errors.Is(late, http.ErrHijacked), errors.Is(again, http.ErrHijacked))
			context.AfterFunc(r.Context(), func() {
				defer conn.Close()
				_, _ = io.Copy(conn, buffered.Reader)
			})
		})).send(request("GET /") + "early")
		equal(t, c.expect(101).Header.Get("Upgrade"), "echo")
		expectText(t, c.r, "true trueearly")
		expectText(t, c.send("late").r, "late")
	})
}

func upgradeToEcho(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, _ := w.(http.Hijacker).Hijack()
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_, _ = io.Copy(conn, buffered.Reader)
}

func TestReverseProxy(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.HandleFunc("/upgrade", upgradeToEcho)
	mux.HandleFunc("/cut", func(w http.ResponseWriter, r *http.Request) { steps(say("x"), flush, giveUp)(w, r, func(...any) {}) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		steps(set("Link", "</a>"), code(103), say(r.Header.Get("X-Forwarded-For")+string(must(io.ReadAll(r.Body)))),
			flush, set(http.TrailerPrefix+"X-Sum", "1"))(w, r, func(...any) {})
	})
	onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: serveNetHTTP(t, mux)})
		proxy.Transport = &http.Transport{DisableKeepAlives: true}
		proxy.ErrorLog = log.New(t.Output(), "", 0)
		addr := serve(proxy.ServeHTTP)

		c := dial(t, addr).send(request("POST /", chunked) + inChunks + "\r\n")
		equal(t, c.expect(103).Header.Get("Link"), "</a>")
		resp := c.expect(200)
		equal(t, resp.text()+resp.Trailer.Get("X-Sum"), "127.0.0.1abc1")

		c.send(request("GET /upgrade", "Connection: Upgrade", "Upgrade: echo")).expect(101)
		expectText(t, c.send("ping").r, "ping")
		_ = c.CloseWrite()
		equal(t, string(must(io.ReadAll(c.r))), "")

		if _, err := io.ReadAll(dial(t, addr).send(request("GET /cut")).expect(200).Body); err == nil {
			t.Error("a cut response looks whole")
		}
	})
}

func TestPprof(t *testing.T) {
	t.Parallel()
	c := dial(t, serveTine(t, nethttp.NewServer(nil)))
	for target, want := range map[string]string{
		"/debug/pprof/":                   "goroutine",
		"/debug/pprof/goroutine?debug=1":  "nethttp.(*exchange).serve",
		"/debug/pprof/profile?seconds=1":  "\x1f\x8b",
		"/debug/pprof/trace?seconds=0.01": " trace",
	} {
		if got := c.send(request("GET " + target)).expect(200).text(); !strings.Contains(got, want) {
			t.Errorf("%s: no %q in %.100q", target, want, got)
		}
	}
}

func TestEachConnectionHasItsOwnAddressesAndTLS(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	report := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS != nil && r.TLS.HandshakeComplete, " ", r.Context().Value(http.LocalAddrContextKey), " ", r.RemoteAddr)
	})
	secure := nethttp.NewServer(report)
	secure.TLSConfig = certified.TLS
	addr := serveOn(t, secure, listen(), func(ln net.Listener) error { return secure.ServeTLS(ln, "", "") })
	defer certified.Client().CloseIdleConnections()
	plain := dial(t, serveTine(t, nethttp.NewServer(report)))
	for range 2 {
		resp := reply{must(certified.Client().Get("https://" + addr))} //nolint:bodyclose // it is read to its end
		if got := resp.text(); !strings.HasPrefix(got, "true "+addr+" 127.0.0.1:") {
			t.Errorf("over TLS: %s", got)
		}
		equal(t, plain.send(request("GET /")).expect(200).text(), fmt.Sprint("false ", plain.RemoteAddr(), " ", plain.LocalAddr()))
	}
}

func TestWhatAHandlerKeepsIsNeverReused(t *testing.T) {
	type kept struct {
		w http.ResponseWriter
		r *http.Request
	}
	for _, streams := range []bool{false, true} {
		earlier := make(chan kept, 1)
		server := nethttp.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/aaa" {
				earlier <- kept{w, r}
				return
			}
			old := <-earlier
			old.w.Header().Set("X-Stale", "1")
			old.w.WriteHeader(http.StatusTeapot)
			control := http.NewResponseController(old.w)
			_, writing := old.w.Write([]byte("stale"))
			_, reading := old.r.Body.Read(make([]byte, 9))
			_, _, hijacking := control.Hijack()
			for i, err := range []error{writing, reading, hijacking, control.Flush(), control.SetWriteDeadline(time.Now()), old.r.Context().Err()} {
				if err == nil {
					t.Errorf("late call %d did not fail", i)
				}
			}
			fmt.Fprint(w, old.r.URL, old.r.Header["X-A"], old.r.Context().Value(http.LocalAddrContextKey) != nil, string(must(io.ReadAll(r.Body))))
		}))
		server.StreamRequestBody = streams
		c := dial(t, serveTine(t, server))
		c.send(request("POST /aaa", "X-A: aaa", "Content-Length: 3") + "aaa").expect(200)
		resp := c.send(request("POST /bbb", "X-A: bbb", "Content-Length: 3") + "bbb").expect(200)
		equal(t, resp.text()+resp.Header.Get("X-Stale"), "/aaa [aaa] truebbb")
	}
}

func TestGoroutinesMayWriteWhileTheHandlerReturns(t *testing.T) {
	var writers sync.WaitGroup
	defer writers.Wait()
	c := dial(t, serveTine(t, nethttp.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for range 3 {
			writers.Go(func() {
				for range 20 {
					_, _ = io.WriteString(w, r.URL.Path)
					w.(http.Flusher).Flush()
					_ = r.Context().Err()
				}
			})
		}
		w.(http.Flusher).Flush()
	}))))
	for i := range 100 {
		path := fmt.Sprintf("/%03d", i)
		equal(t, strings.ReplaceAll(c.send(request("GET "+path)).expect(200).text(), path, ""), "")
	}
}

func TestTineMiddlewareShowsThrough(t *testing.T) {
	type userKey struct{}
	inner := nethttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Frame-Options", "SAMEORIGIN")
		w.Header().Add("Vary", "Cookie")
		fmt.Fprintln(w, r.Context().Value(userKey{}), r.URL.Path, r.RemoteAddr)
		w.(http.Flusher).Flush()
		if r.URL.RawQuery == "wait" {
			<-nethttp.Draining(r.Context())
		}
	}))
	server := &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.SetUserValue(userKey{}, "ada")
		ctx.SetRemoteAddr(&net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: int(ctx.ConnRequestNum())})
		ctx.Request.SetRequestURI("/v2" + string(ctx.RequestURI()))
		ctx.Response.Header.Set("X-Frame-Options", "DENY")
		ctx.Response.Header.Set("Vary", "Origin")
		inner(ctx)
	}}
	c := dial(t, serveTine(t, server))
	resp := c.send(request("GET /a")).expect(200)
	equal(t, resp.text()+fmt.Sprint(resp.Header["X-Frame-Options"], resp.Header["Vary"]), "ada /v2/a 192.0.2.1:1\n[SAMEORIGIN] [Origin Cookie]")
	resp = c.send(request("GET /b?wait")).expect(200)
	go server.Shutdown(t.Context()) //nolint:errcheck // the response ends only if it works
	equal(t, resp.text(), "ada /v2/b 192.0.2.1:2\n")
}

func TestUnderCompress(t *testing.T) {
	long := strings.Repeat("0123456789", 20_000)
	next := make(chan struct{})
	addr := serveTine(t, &tine.Server{Handler: compress.Handler(nethttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sized" {
			w.Header().Set("Content-Length", fmt.Sprint(len(long)))
		}
		fmt.Fprint(w, long)
		if r.URL.Path == "/flushed" {
			w.(http.Flusher).Flush()
			<-next
		}
	})))})
	defer close(next)
	for _, path := range []string{"/", "/sized", "/flushed"} {
		resp := dial(t, addr).send(request("GET "+path, "Accept-Encoding: gzip")).expect(200)
		equal(t, resp.Header.Get("Content-Encoding"), "gzip")
		plain := must(gzip.NewReader(resp.Body))
		expectText(t, plain, long)
		if path != "/flushed" {
			equal(t, string(must(io.ReadAll(plain))), "")
		}
	}
}

type logLines chan string

func (l logLines) Printf(format string, args ...any) { l <- fmt.Sprintf(format, args...) }

func crash(http.ResponseWriter, *http.Request) { panic("crash") }

func TestOnlyARealPanicIsLogged(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	lines := make(logLines, 9)
	mux.HandleFunc("/crash", crash)
	mux.HandleFunc("/abort", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	server := nethttp.NewServer(mux)
	server.Logger = lines
	addr := serveTine(t, server)
	c := dial(t, addr)
	c.send(request("GET /crash")).expect(500).text()
	if line := await(t, lines); !strings.Contains(line, "nethttp_test.crash") {
		t.Errorf("the handler is not in the stack: %s", line)
	}
	c.send(request("GET /%zz")).expect(400).text()
	equal(t, string(must(io.ReadAll(c.send(request("GET /abort")).r))), "")
	equal(t, server.Shutdown(t.Context()), nil)
	equal(t, len(lines), 0)
}

func TestUploadedFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(must(form.CreateFormFile("file", "a")).Write(make([]byte, 1000)))
	form.Close()
	c := dial(t, serveTine(t, nethttp.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.ParseMultipartForm(1), len(must(os.ReadDir(dir))))
	}))))
	c.send(request("POST /", "Content-Type: "+form.FormDataContentType(), fmt.Sprint("Content-Length: ", body.Len())) + body.String())
	equal(t, c.expect(200).text(), "<nil> 1")
	equal(t, len(must(os.ReadDir(dir))), 0)
}

func hello(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, "hello")
}

func TestAllocations(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	page := strings.Repeat("x", 5000)
	long := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hello(w, r)
		_, _ = io.WriteString(w, page)
	})
	for name, server := range map[string]*tine.Server{
		"NewServer":    nethttp.NewServer(http.HandlerFunc(hello)),
		"Handler":      {Handler: nethttp.Handler(http.HandlerFunc(hello))},
		"a timed body": nethttp.NewServer(long),
	} {
		t.Run(name, func(t *testing.T) {
			c := dial(t, serveTine(t, server))
			wire := []byte(request("GET /a?b", "User-Agent: test", "Accept: */*"))
			buf := make([]byte, 8<<10)
			// The exchange, the head, two for each map, and the handler's own slice.
			equal(t, testing.AllocsPerRun(500, func() { must(c.Write(wire)); must(c.Read(buf)) }), 7)
		})
	}
}

// leaveARead returns while another goroutine waits for the body, as a proxy does
// whose upstream has answered early.
func leaveARead(result chan<- error) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			return
		}
		go func() {
			_, err := io.ReadAll(r.Body)
			result <- err
		}()
		time.Sleep(20 * time.Millisecond) // nothing shows that a read has begun to wait
	}
}

func TestAReadEndsWithItsHandler(t *testing.T) {
	for _, name := range []string{"loop", "goroutine"} {
		result := make(chan error, 1)
		c := dial(t, streamingHosts[name](t, nethttp.AllowIdleBody(leaveARead(result))))
		equal(t, c.send(request("POST /", "Content-Length: 3")+"a").expect(200).Close, false)
		equal(t, await(t, result), http.ErrBodyReadAfterClose)
		c.send("bc" + request("GET /")).expect(200)

		// A rest of unknown length is not worth the wait, which the client has to be told.
		equal(t, c.send(request("POST /", chunked)).expect(200).Close, true)
		equal(t, await(t, result), http.ErrBodyReadAfterClose)
		c.Close()
	}
}

func TestATypeInAnySpellingIsNotSniffedOver(t *testing.T) {
	c := dial(t, serveTine(t, nethttp.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		say("<html>", "content-type", "text/plain")(w, r, func(...any) {})
	}))))
	equal(t, fmt.Sprint(c.send(request("GET /")).expect(200).Header["Content-Type"]), "[text/plain]")
}

func TestAnAbortCutsAResponseThatEndsWithItsConnection(t *testing.T) {
	c := dial(t, serveTine(t, nethttp.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		steps(say("x"), flush, giveUp)(w, r, func(...any) {})
	}))))
	if _, err := io.ReadAll(c.send("GET / HTTP/1.0\r\n\r\n")); err == nil {
		t.Error("the response looks whole")
	}
}
