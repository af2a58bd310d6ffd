package fiber

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	fiber2 "github.com/gofiber/fiber/v2"
	proxy2 "github.com/gofiber/fiber/v2/middleware/proxy"
	fiber3 "github.com/gofiber/fiber/v3"
	proxy3 "github.com/gofiber/fiber/v3/middleware/proxy"
)

// A proxy of either version has the same routes: /balanced and /forwarded lead to the upstream
// under those paths, /following follows its redirects, and /impatient gives up on it.
var proxies = map[string]func(t *testing.T, ln net.Listener, upstream string, streams bool){
	"v2": func(t *testing.T, ln net.Listener, upstream string, streams bool) {
		app := fiber2.New(fiber2.Config{DisableStartupMessage: true, StreamRequestBody: streams})
		app.Use("/balanced", proxy2.Balancer(proxy2.Config{Servers: []string{upstream}, Timeout: time.Minute}))
		app.Use("/forwarded", func(c *fiber2.Ctx) error { return proxy2.Do(c, upstream+c.OriginalURL()) })
		app.Use("/following", func(c *fiber2.Ctx) error { return proxy2.DoRedirects(c, upstream+c.OriginalURL(), 1) })
		app.Use("/impatient", func(c *fiber2.Ctx) error { return proxy2.DoTimeout(c, upstream+c.OriginalURL(), 50*time.Millisecond) })
		run(t, func() error { return app.Listener(ln) }, app.Shutdown)
	},
	"v3": func(t *testing.T, ln net.Listener, upstream string, streams bool) {
		policy := proxy3.DefaultSecurityPolicy()
		policy.AllowPrivateIPs = true
		previous := proxy3.WithSecurityPolicy(policy)
		t.Cleanup(func() { proxy3.WithSecurityPolicy(previous) })
		app := fiber3.New(fiber3.Config{StreamRequestBody: streams})
		app.Use("/balanced", proxy3.Balancer(proxy3.Config{Servers: []string{upstream}, Timeout: time.Minute}))
		app.Use("/forwarded", func(c fiber3.Ctx) error { return proxy3.Do(c, upstream+c.OriginalURL()) })
		app.Use("/following", func(c fiber3.Ctx) error { return proxy3.DoRedirects(c, upstream+c.OriginalURL(), 1) })
		app.Use("/impatient", func(c fiber3.Ctx) error { return proxy3.DoTimeout(c, upstream+c.OriginalURL(), 50*time.Millisecond) })
		run(t, func() error { return app.Listener(ln, fiber3.ListenConfig{DisableStartupMessage: true}) }, app.Shutdown)
	},
}

func run(t *testing.T, serve, shutdown func() error) {
	served := make(chan error, 1)
	go func() { served <- serve() }()
	t.Cleanup(func() {
		if err := shutdown(); err != nil {
			t.Error(err)
		}
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
}

// answer is the upstream. By default it echoes the request.
func answer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch r.URL.RawQuery {
	case "redirect":
		http.Redirect(w, r, "/moved", http.StatusFound)
	case "stall":
		<-r.Context().Done()
	case "cut":
		w.Header().Set("Content-Length", "10")
		_, _ = io.WriteString(w, "half")
	default:
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header().Set("Content-Type", "application/x-echo")
		w.Header().Set("X-Seen", fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header["X-Sent"], " ", r.Header.Get("Cookie")))
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(body)
	}
}

type visitor struct {
	t      *testing.T
	client *http.Client
	base   string
}

func (v visitor) ask(method, target string, content io.Reader) (status int, header http.Header, body []byte) {
	v.t.Helper()
	req, err := http.NewRequest(method, v.base+target, content)
	if err != nil {
		v.t.Error(err)
		return 0, nil, nil
	}
	req.Header["X-Sent"] = []string{"1", "2"}
	req.Header.Set("Cookie", "c=3; d=4")
	resp, err := v.client.Do(req)
	if err != nil {
		v.t.Error(err)
		return 0, nil, nil
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	if err != nil {
		v.t.Error(err)
	}
	return resp.StatusCode, resp.Header, body
}

// eachProxy runs test against each version, with and without StreamRequestBody.
func eachProxy(t *testing.T, test func(t *testing.T, v visitor, upstream *httptest.Server)) {
	for version, start := range proxies {
		for _, streams := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/streams=%t", version, streams), func(t *testing.T) {
				upstream := httptest.NewServer(http.HandlerFunc(answer))
				defer upstream.Close()
				ln, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					t.Fatal(err)
				}
				start(t, ln, upstream.URL, streams)
				client := &http.Client{
					Transport:     new(http.Transport),
					Timeout:       20 * time.Second,
					CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
				}
				defer client.CloseIdleConnections()
				test(t, visitor{t, client, "http://" + ln.Addr().String()}, upstream)
			})
		}
	}
}

func TestProxyPassesMessagesOnWhole(t *testing.T) {
	large := make([]byte, 1<<20)
	_, _ = rand.Read(large)
	eachProxy(t, func(t *testing.T, v visitor, _ *httptest.Server) {
		for _, target := range []string{"/balanced/a%20b?x=1&x=%26", "/forwarded/a%20b?x=1&x=%26"} {
			for _, c := range []struct {
				method  string
				body    []byte
				chunked bool
			}{
				{method: http.MethodGet},
				{method: http.MethodHead},
				{method: http.MethodPost, body: []byte("short")},
				{method: http.MethodPost, body: []byte("short"), chunked: true},
				{method: http.MethodPut, body: large},
				{method: http.MethodPut, body: large, chunked: true},
			} {
				var content io.Reader = bytes.NewReader(c.body)
				if c.chunked {
					content = io.MultiReader(content) // hides the length
				}
				status, header, body := v.ask(c.method, target, content)
				got := fmt.Sprint(status, header["Set-Cookie"], header["Content-Type"], header["X-Seen"])
				want := fmt.Sprintf("201 [a=1 b=2] [application/x-echo] [%s %s [1 2] c=3; d=4]", c.method, target)
				if got != want || !bytes.Equal(body, c.body) {
					t.Errorf("%d bytes, chunked %t: got %s with %d bytes, want %s", len(c.body), c.chunked, got, len(body), want)
				}
			}
		}
	})
}

func TestProxyKeepsConcurrentRequestsApart(t *testing.T) {
	eachProxy(t, func(t *testing.T, v visitor, _ *httptest.Server) {
		var visitors sync.WaitGroup
		for i := range 8 {
			visitors.Go(func() {
				for j := range 20 {
					text := strings.Repeat(fmt.Sprint(i, "-", j, " "), 1+200*j)
					if _, _, body := v.ask(http.MethodPost, "/balanced", strings.NewReader(text)); string(body) != text {
						t.Errorf("request %d of visitor %d got %.20q", j, i, body)
					}
				}
			})
		}
		visitors.Wait()
	})
}

func TestProxyFollowsRedirectsOnlyIfAsked(t *testing.T) {
	eachProxy(t, func(t *testing.T, v visitor, _ *httptest.Server) {
		if status, header, _ := v.ask(http.MethodGet, "/forwarded?redirect", nil); status != http.StatusFound || header.Get("Location") != "/moved" {
			t.Errorf("got %d with %v", status, header)
		}
		if _, header, _ := v.ask(http.MethodGet, "/following?redirect", nil); !strings.HasPrefix(header.Get("X-Seen"), "GET /moved ") {
			t.Errorf("got %v", header)
		}
	})
}

func TestProxyReportsAnUpstreamThatFails(t *testing.T) {
	eachProxy(t, func(t *testing.T, v visitor, upstream *httptest.Server) {
		expectFailure := func(target string) {
			if status, _, body := v.ask(http.MethodGet, target, nil); status < http.StatusInternalServerError {
				t.Errorf("%s: got %d %q", target, status, body)
			}
		}
		expectFailure("/impatient?stall")
		expectFailure("/balanced?cut")
		expectFailure("/forwarded?cut")
		if status, _, _ := v.ask(http.MethodGet, "/balanced", nil); status != http.StatusCreated {
			t.Errorf("afterwards: got %d", status)
		}
		upstream.Close()
		expectFailure("/balanced")
		expectFailure("/forwarded")
	})
}
