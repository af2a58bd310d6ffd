//go:build unix

package interop

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/testcert"
)

// serveTLS is serve with a certificate that nobody trusts.
func serveTLS(t *testing.T, server *tine.Server) string {
	server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(testcert.New("127.0.0.1")))}}
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error, 1)
	go func() { served <- server.ServeTLS(ln, "", "") }()
	t.Cleanup(func() {
		if err := errors.Join(server.Shutdown(boundedContext(t)), <-served); err != nil {
			t.Error(err)
		}
	})
	return ln.Addr().String()
}

// withAndWithoutTLS gives test the URL of a server that speaks HTTP/2.
func withAndWithoutTLS(t *testing.T, handler tine.RequestHandler, test func(t *testing.T, url string)) {
	t.Run("TLS", func(t *testing.T) { test(t, "https://"+serveTLS(t, &tine.Server{Handler: handler})) })
	t.Run("cleartext", func(t *testing.T) { test(t, "http://"+serve(t, &tine.Server{Handler: handler, CleartextHTTP2: true})) })
}

func run(t *testing.T, path string, args ...string) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(boundedContext(t), path, args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &complaints)
	}
	return string(out)
}

// upload writes a file of size random bytes, and returns its name and content.
func upload(t *testing.T, size int) (name, content string) {
	name = filepath.Join(t.TempDir(), "upload")
	data := make([]byte, size)
	must(rand.Read(data))
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name, string(data)
}

func TestCurlOverHTTP2(t *testing.T) {
	curl := program(t, "curl", "curl")
	file, content := upload(t, 3<<20)
	tooLarge, _ := upload(t, tine.DefaultMaxRequestBodySize+1)
	withAndWithoutTLS(t, func(ctx *tine.RequestCtx) {
		switch string(ctx.Path()) {
		case "/echo":
			ctx.Write(ctx.PostBody())
		case "/flushed":
			ctx.WriteString("one, ")
			_ = ctx.Flush()
			ctx.WriteString("two")
		default:
			fmt.Fprintf(ctx, "%s %s", ctx.Request.Header.Protocol(), ctx.Request.Header.Cookie("b"))
		}
	}, func(t *testing.T, url string) {
		for name, c := range map[string]struct {
			args []string
			want string
		}{
			"GET":            {[]string{"--cookie", "a=1; b=2", url}, "HTTP/2.0 2|2 200"},
			"HEAD":           {[]string{"--head", "--output", os.DevNull, url}, "|2 200"},
			"refused HEAD":   {[]string{"--head", "--output", os.DevNull, "--header", "Expect: more", url}, "|2 417"},
			"flushed":        {[]string{url + "/flushed"}, "one, two|2 200"},
			"upload":         {[]string{"--data-binary", "@" + file, url + "/echo"}, content + "|2 200"},
			"100 Continue":   {[]string{"--header", "Expect: 100-continue", "--data", "body", url + "/echo"}, "body|2 200"},
			"refused upload": {[]string{"--data-binary", "@" + tooLarge, "--output", os.DevNull, url + "/echo"}, "|2 413"},
		} {
			t.Run(name, func(t *testing.T) {
				args := []string{"--disable", "--silent", "--show-error", "--insecure", "--noproxy", "*", "--write-out", "|%{http_version} %{http_code}"}
				if strings.HasPrefix(url, "http:") {
					args = append(args, "--http2-prior-knowledge")
				}
				if got := run(t, curl, append(args, c.args...)...); got != c.want {
					t.Errorf("got %d bytes, %.100q; want %.100q", len(got), got, c.want)
				}
			})
		}
	})
}

var h2loadSummary = regexp.MustCompile(`(?s)requests: .* (\d+) succeeded.*traffic: .*\((\d+)\) data`)

// h2loadTotals reads the number of whole 2xx responses, and the bytes of all bodies, from h2load's output.
func h2loadTotals(t *testing.T, output string) (responses, bodyBytes int) {
	t.Helper()
	match := h2loadSummary.FindStringSubmatch(output)
	if match == nil {
		t.Fatalf("h2load printed no summary:\n%s", output)
	}
	return must(strconv.Atoi(match[1])), must(strconv.Atoi(match[2]))
}

func TestH2load(t *testing.T) {
	h2load := program(t, "nghttp2-client", "h2load")
	const size = 100_000
	file, _ := upload(t, size)
	withAndWithoutTLS(t, func(ctx *tine.RequestCtx) {
		ctx.Write(ctx.Request.Header.Protocol())
		ctx.Write(ctx.PostBody())
	}, func(t *testing.T, url string) {
		for name, c := range map[string]struct {
			requests, size int
			args           []string
		}{
			"small":                  {4096, 0, []string{"-c", "64", "-m", "32"}},
			"more than the limit":    {2000, 0, []string{"-m", "1000"}},
			"bodies":                 {200, size, []string{"-c", "2", "-m", "100", "-d", file}},
			"small windows":          {50, size, []string{"-m", "25", "-d", file, "-w", "12", "-W", "16"}},
			"no table for its HPACK": {200, 0, []string{"-m", "10", "--header-table-size", "0"}},
		} {
			t.Run(name, func(t *testing.T) {
				output := run(t, h2load, append(c.args, "-n", strconv.Itoa(c.requests), url)...)
				if responses, bodyBytes := h2loadTotals(t, output); responses != c.requests || bodyBytes != c.requests*(len("HTTP/2.0")+c.size) {
					t.Error(output)
				}
			})
		}
	})
}

// The page has more images than a connection has streams. It then sends a body, and cancels some requests.
const busyPage = `<!doctype html><link rel="icon" href="data:,"><body>%s<script>
onload = async () => {
	const widths = [...document.images].filter((image, i) => image.naturalWidth == i + 1).length;
	const abort = new AbortController();
	const endless = await Promise.all(Array.from({length: 50}, (_, i) => fetch("/endless?" + i, {signal: abort.signal})));
	abort.abort();
	const text = "0123456789".repeat(300000);
	const echoed = await (await fetch("/echo", {method: "POST", body: text})).text() == text;
	const protocol = performance.getEntriesByType("navigation")[0].nextHopProtocol;
	document.body.append(Object.assign(document.createElement("output"), {textContent: [protocol, widths, echoed].join(" ")}));
}
</script>`

func TestChromiumLoadsAPageOverOneHTTP2Connection(t *testing.T) {
	const images = 400
	var connections sync.Map
	var others atomic.Int32
	cancelled := make(chan struct{}, 50)
	addr := serveTLS(t, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		connections.Store(ctx.ConnID(), true)
		if string(ctx.Request.Header.Protocol()) != "HTTP/2.0" {
			others.Add(1)
		}
		switch string(ctx.Path()) {
		case "/":
			var tags strings.Builder
			for i := range images {
				fmt.Fprintf(&tags, `<img src="/image?width=%d">`, i+1)
			}
			ctx.SetContentType("text/html")
			fmt.Fprintf(ctx, busyPage, &tags)
		case "/image":
			width := ctx.QueryArgs().GetUintOrZero("width")
			ctx.SetContentType("image/svg+xml")
			fmt.Fprintf(ctx, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="1">%*s</svg>`, width, 200*width, "")
		case "/endless":
			ctx.SetContentType("text/event-stream")
			_ = ctx.Flush()
			<-ctx.Context().Done()
			cancelled <- struct{}{}
		case "/echo":
			ctx.Write(ctx.PostBody())
		}
	}})
	page := openTab(browser(t, chromedp.IgnoreCertErrors), t, "https://"+addr)
	if got, want := page.await(`document.querySelector("output")?.textContent`), fmt.Sprint("h2 ", images, " true"); got != want {
		t.Errorf("the page reports %q, want %q", got, want)
	}
	for range cap(cancelled) {
		await(t, "a cancellation", cancelled)
	}
	used := 0
	for range connections.Range {
		used++
	}
	if used != 1 || others.Load() > 0 {
		t.Errorf("%d connections were used, and %d requests came over HTTP/1", used, others.Load())
	}
}
