// Package h2spec runs the h2spec conformance suite against a server with default settings. It is
// a module of its own because h2spec has no go.mod to name its dependencies.
package h2spec

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
)

func TestH2spec(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	for name, secure := range map[string]bool{"TLS": true, "cleartext": false} {
		t.Run(name, func(t *testing.T) {
			server := &tine.Server{
				Handler:        func(ctx *tine.RequestCtx) { ctx.SetBodyString("Hello, World!") },
				TLSConfig:      &tls.Config{Certificates: certified.TLS.Certificates},
				CleartextHTTP2: !secure,
			}
			ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if err != nil {
				t.Fatal(err)
			}
			_, port, _ := net.SplitHostPort(ln.Addr().String())
			served := make(chan error, 1)
			go func() {
				if secure {
					served <- server.ServeTLS(ln, "", "")
				} else {
					served <- server.Serve(ln)
				}
			}()
			report, err := exec.Command("go", "tool", "h2spec", "--port", port, "--timeout", "10", "--insecure",
				"--tls="+strconv.FormatBool(secure)).CombinedOutput()
			if err != nil || !strings.Contains(string(report), "145 tests, 145 passed") {
				_, failures, _ := strings.Cut(string(report), "Failures:")
				t.Errorf("%v: %s\n%s", err, failures, report[max(len(report)-200, 0):])
			}
			if err := server.Shutdown(context.Background()); err != nil || <-served != nil {
				t.Errorf("Shutdown: %v", err)
			}
		})
	}
}
