package accesslog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/tinetest"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func sendTo(lines chan<- string) io.Writer {
	return writerFunc(func(p []byte) (int, error) { lines <- string(p); return len(p), nil })
}

var wellFormed = regexp.MustCompile(`^\S+ - - \[\d\d/\w{3}/\d{4}(:\d\d){3} [+-]\d{4}\] "[^"\n]+" \d+ \d+ "[^"\n]+" "[^"\n]+" \d+\.\d{6}\n$`)

func TestLinesShowWhatWasSent(t *testing.T) {
	flush := func(ctx *tine.RequestCtx) { ctx.WriteString("abc"); _ = ctx.Flush() }
	for name, c := range map[string]struct {
		method, want string
		handler      tine.RequestHandler
	}{
		"plain":     {"GET", "200 5", func(ctx *tine.RequestCtx) { ctx.WriteString("hello") }},
		"large":     {"GET", "200 100000", func(ctx *tine.RequestCtx) { ctx.SetBody(make([]byte, 100000)) }},
		"HEAD":      {"HEAD", "200 0", func(ctx *tine.RequestCtx) { ctx.WriteString("hello") }},
		"no body":   {"GET", "204 0", func(ctx *tine.RequestCtx) { ctx.Error("unsent", 204) }},
		"rewritten": {"GET", "200 0", func(ctx *tine.RequestCtx) { ctx.Request.SetRequestURI("/other") }},
		"flushed":   {"GET", "200 8", func(ctx *tine.RequestCtx) { flush(ctx); flush(ctx); ctx.SetStatusCode(404); ctx.WriteString("de") }},
		"stream":    {"GET", "200 70000", func(ctx *tine.RequestCtx) { ctx.SetBodyStream(bytes.NewReader(make([]byte, 70000)), -1) }},
		"broken stream": {"GET", "200 2", func(ctx *tine.RequestCtx) {
			ctx.SetBodyStream(io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(errors.New("lost"))), 9)
		}},
		"panic":      {"GET", "500 22", func(ctx *tine.RequestCtx) { ctx.WriteString("unsent"); panic("oh") }},
		"late panic": {"GET", "200 3", func(ctx *tine.RequestCtx) { flush(ctx); panic("oh") }},
		"Goexit":     {"GET", "500 22", func(*tine.RequestCtx) { runtime.Goexit() }},
		"timeout":    {"GET", "408 4", func(ctx *tine.RequestCtx) { ctx.TimeoutErrorWithCode("late", tine.StatusRequestTimeout) }},
	} {
		t.Run(name, func(t *testing.T) {
			lines := make(chan string, 2)
			var req tine.Request
			req.Header.SetMethod(c.method)
			req.SetRequestURI("/a?b=c")
			req.Header.SetUserAgent("agent")
			// Some of these responses are cut, so the client may fail.
			_, _ = tinetest.DoServer(&tine.Server{Handler: Handler(c.handler, sendTo(lines)), Logger: log.New(io.Discard, "", 0)}, &req)
			want := `"` + c.method + ` /a?b=c HTTP/1.1" ` + c.want + ` "-" "agent" `
			if line := <-lines; !strings.Contains(line, want) || !wellFormed.MatchString(line) {
				t.Errorf("got %q, want %q in it", line, want)
			}
		})
	}
}

func hostile(size int) *tine.RequestCtx {
	ctx := new(tine.RequestCtx)
	text := strings.Repeat("\"\\\x1b[2J\xff\t", size)
	ctx.Request.Header.SetMethod(text)
	ctx.Request.SetRequestURI("/" + text)
	ctx.Request.Header.SetReferer(text)
	ctx.Request.Header.SetUserAgent(text)
	return ctx
}

func TestTextStaysText(t *testing.T) {
	lines := make(chan string, 1)
	for _, size := range []int{1, 10000} {
		Handler(func(*tine.RequestCtx) {}, sendTo(lines))(hostile(size))
		line := <-lines
		if !wellFormed.MatchString(line) || !strings.Contains(line, `\x22\x5C\x1B[2J\xFF`) || len(line) > maxWrite {
			t.Errorf("%d bytes: %q", len(line), line)
		}
	}
}

func TestLogsShareAPipe(t *testing.T) {
	const logs, each = 4, 300
	var mu sync.Mutex
	var all []byte
	pipe := writerFunc(func(p []byte) (int, error) {
		if len(p) > maxWrite || p[len(p)-1] != '\n' {
			t.Errorf("a pipe could tear a write of %d bytes that ends in %q", len(p), p[len(p)-1])
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, p...)
		return len(p), nil
	})
	var workers sync.WaitGroup
	for range logs {
		workers.Go(func() {
			l := New(pipe)
			for i := range each {
				l.Handler(func(*tine.RequestCtx) {})(hostile(i % 20))
			}
			_ = l.Flush(t.Context()) // the count shows a failure
		})
	}
	workers.Wait()
	if got := bytes.Count(all, []byte{'\n'}); got != logs*each {
		t.Errorf("%d lines, want %d", got, logs*each)
	}
}

func TestBlockedDestinationHoldsNoRequest(t *testing.T) {
	reports := make(chan string, 1)
	unblock := make(chan struct{})
	written := 0
	log.SetOutput(sendTo(reports))
	defer log.SetOutput(os.Stderr)
	l := New(writerFunc(func(p []byte) (int, error) { <-unblock; written += len(p); return len(p), nil }))
	handler := l.Handler(func(*tine.RequestCtx) {})
	ctx := hostile(200)
	for range 2000 {
		handler(ctx)
	}
	if report := <-reports; !strings.Contains(report, "dropped: the destination is too slow") {
		t.Errorf("the report is %q", report)
	}
	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if l.Flush(brief) == nil {
		t.Error("Flush did not wait")
	}
	close(unblock)
	if err := l.Flush(t.Context()); err != nil || written > maxQueued || written < maxQueued-maxWrite {
		t.Errorf("%d bytes were kept (%v), want about %d", written, err, maxQueued)
	}
}

func TestAllocatesNothing(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	synctest.Test(t, func(t *testing.T) {
		handler := Handler(func(*tine.RequestCtx) {}, io.Discard)
		ctx := hostile(1)
		ctx.SetRemoteAddr(&net.TCPAddr{IP: net.IPv4(192, 0, 2, 7)})
		request := func() {
			handler(ctx)
			time.Sleep(writeInterval / 3)
		}
		if n := testing.AllocsPerRun(1000, request); n != 0 {
			t.Errorf("%v allocations for each request", n)
		}
		time.Sleep(2 * writeInterval) // the writer ends
	})
}

func TestLinesOfABusyServerShareWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		writes := make(chan string, 20)
		handler := Handler(func(*tine.RequestCtx) {}, sendTo(writes))
		for range 11 {
			handler(new(tine.RequestCtx))
			synctest.Wait()
		}
		if len(writes) != 1 || countLines([]byte(<-writes)) != 1 {
			t.Error("the first line did not go at once, and alone")
		}
		time.Sleep(2 * writeInterval)
		if len(writes) != 1 || countLines([]byte(<-writes)) != 10 {
			t.Error("the other lines did not share a write")
		}
	})
}

func TestDateAndDuration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines := make(chan string, 1)
		var took time.Duration
		handler := Handler(func(*tine.RequestCtx) { time.Sleep(took) }, sendTo(lines))
		for _, took = range []time.Duration{0, 999999 * time.Microsecond, time.Microsecond, 0, 12034 * time.Millisecond, 0} {
			date := time.Now().Format("[02/Jan/2006:15:04:05 -0700]")
			handler(new(tine.RequestCtx))
			if line := <-lines; !strings.Contains(line, date) || !strings.HasSuffix(line, fmt.Sprintf(" %.6f\n", took.Seconds())) {
				t.Errorf("got %q, want %s and %v", line, date, took)
			}
		}
		time.Sleep(2 * writeInterval) // the writer ends
	})
}

func TestEveryByteIsEscapedInEveryPlace(t *testing.T) {
	for c := range 256 {
		want := string(rune(c))
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			want = fmt.Sprintf(`\x%02X`, c)
		}
		for lengths := range 10 * 10 {
			before := strings.Repeat("a", lengths/10)
			after := strings.Repeat("~", lengths%10)
			if got := appendText(nil, []byte(before+string([]byte{byte(c)})+after), 99); string(got) != before+want+after {
				t.Fatalf("%#x after %q: %q", c, before, got)
			}
		}
	}
}
