package tine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/internal/transport"
	"github.com/tinehttp/tine/tinetest"
)

func TestStartUpErrors(t *testing.T) {
	busy := st.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer busy.Close()
	ended := &tine.Server{Handler: st.Echo}
	if err := ended.Shutdown(context.Background()); err != nil {
		t.Fatal(err)
	}
	server := &tine.Server{Handler: st.Echo}
	for want, err := range map[string]error{
		busy.Addr().String():         server.ListenAndServe(busy.Addr().String()),
		"Handler is nil":             new(tine.Server).ListenAndServe("127.0.0.1:0"),
		"missing.pem":                server.ListenAndServeTLS("127.0.0.1:0", "missing.pem", "missing.key"),
		"no TLS certificate":         server.ListenAndServeTLSEmbed("127.0.0.1:0", nil, nil),
		tine.ErrServerClosed.Error(): ended.ListenAndServe("127.0.0.1:0"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWildcardAddresses(t *testing.T) {
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6:", err)
	}
	probe.Close()
	for addr, wantIPv6 := range map[string]bool{":0": true, "0.0.0.0:0": false} {
		ln := st.Must(transport.Listen(addr))
		for host, want := range map[string]bool{"127.0.0.1": true, "::1": wantIPv6} {
			conn, err := net.Dial("tcp", net.JoinHostPort(host, fmt.Sprint(ln.Addr().(*net.TCPAddr).Port)))
			if (err == nil) != want {
				t.Errorf("%s from %s: %v", addr, host, err)
			}
			if err == nil {
				conn.Close()
			}
		}
		ln.Close()
	}
}

func TestServeConn(t *testing.T) {
	for last, want := range map[string]string{"": "<nil>", "GET / HTTP/1.1\r\n\r\n": "missing Host header"} {
		near, far := tinetest.Pipe()
		c := st.NewClient(t, near).Send(st.Get("/a") + last).HalfClose()
		if err := (&tine.Server{Handler: st.Echo}).ServeConn(far); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
		c.Expect(200, "/a")
	}
}

func TestGoClient(t *testing.T) {
	payload := strings.Repeat("0123456789", 100000)
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.Response.Header.Set("Number", fmt.Sprint(ctx.ConnRequestNum()))
			st.Echo(ctx)
		})
		client := s.HTTPClient()
		for i, body := range []io.Reader{strings.NewReader(payload), io.MultiReader(strings.NewReader(payload))} {
			req := st.Must(http.NewRequest(http.MethodPost, s.URL("/"), body))
			req.Header.Set("Expect", "100-continue")
			resp, err := client.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			if got := string(st.Must(io.ReadAll(resp.Body))); got != "/"+payload || resp.Header.Get("Number") != fmt.Sprint(i+1) {
				t.Errorf("request %d: %v and %d bytes", i, resp.Header, len(got))
			}
			resp.Body.Close()
		}
	})
}

func TestCurl(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI is set, so this test may not be skipped: %v", err)
	} else if err != nil {
		t.Skip("curl is not installed")
	}
	dir := t.TempDir()
	content := bytes.Repeat([]byte("upload"), 300000)
	cert := filepath.Join(dir, "cert.pem")
	file := filepath.Join(dir, "file")
	if err := errors.Join(os.WriteFile(cert, st.Cert().CertPEM, 0o600), os.WriteFile(file, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.Write(ctx.FormValue("q"))
			if upload, err := ctx.FormFile("file"); err == nil {
				fmt.Fprint(ctx, upload.Size)
			}
		})
		for want, args := range map[string][]string{
			"a b":      {"--get", "--data-urlencode", "q=a b"},
			"old":      {"--http1.0", "--data", "q=old"},
			"chunks":   {"--header", st.Chunked, "--data", "q=chunks"},
			"x1800000": {"--form", "q=x", "--form", "file=@" + file},
		} {
			args = append(args, "--silent", "--show-error", "--noproxy", "*", "--cacert", cert, s.URL("/"))
			if got, err := exec.Command("curl", args...).CombinedOutput(); string(got) != want || err != nil {
				t.Errorf("curl %q: %q, %v", args, got, err)
			}
		}
	})
}

func TestTLSFromFiles(t *testing.T) {
	dir := t.TempDir()
	cert := filepath.Join(dir, "cert.pem")
	key := filepath.Join(dir, "key.pem")
	if err := errors.Join(os.WriteFile(cert, st.Cert().CertPEM, 0o600), os.WriteFile(key, st.Cert().KeyPEM, 0o600)); err != nil {
		t.Fatal(err)
	}
	server := &tine.Server{Handler: st.Echo}
	ln := st.Adopted.Listen()
	s := st.Attach(t, st.LoopTLS, ln.Addr().String())
	served := make(chan error)
	go func() { served <- server.ServeTLS(ln, cert, key) }()
	s.Dial().Send(st.Get("/a", "Connection: close")).ExpectLast(200, "/a")
	if err := errors.Join(server.Shutdown(t.Context()), <-served); err != nil {
		t.Error(err)
	}
}

type brokenListener struct{ net.Listener }

func (brokenListener) Accept() (net.Conn, error) { return nil, io.ErrNoProgress }

func TestServeReturnsTheErrorOfABrokenListener(t *testing.T) {
	server := &tine.Server{Handler: st.Echo}
	if err := server.Serve(brokenListener{tinetest.NewListener()}); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v", err)
	}
}
