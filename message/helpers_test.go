package message

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
)

var errBroken = errors.New("broken")

func parseHead(tb testing.TB, wire string) *fields.Head {
	tb.Helper()
	var m http1.Machine
	if event, _, err := m.Next([]byte(wire)); event != http1.GotHead {
		tb.Fatalf("parse %q: event %d, %v", wire, event, err)
	}
	return &m.Head
}

// received returns a request as a server loads it.
func received(tb testing.TB, target string, fields ...string) *Request {
	tb.Helper()
	wire := "POST " + target + " HTTP/1.1\r\nHost: test\r\n"
	for _, field := range fields {
		wire += field + "\r\n"
	}
	req := new(Request)
	loadRequestHead(req, parseHead(tb, wire+"\r\n"), false)
	return req
}

func reader(wire string) *bufio.Reader { return bufio.NewReader(strings.NewReader(wire)) }

func wantText[Text string | []byte](t *testing.T, what string, got Text, want string) {
	t.Helper()
	if string(got) != want {
		t.Errorf("%s = %q, want %q", what, got, want)
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: error %v, want %v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listed(pairs iter.Seq2[[]byte, []byte]) string {
	var entries []string
	for key, value := range pairs {
		entries = append(entries, string(key)+"="+string(value))
	}
	return strings.Join(entries, "|")
}

func joined(values [][]byte) string { return string(bytes.Join(values, []byte("|"))) }

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func randomText(rng *rand.Rand, most int, pieces ...string) string {
	var text strings.Builder
	for range rng.IntN(most + 1) {
		text.WriteString(pieces[rng.IntN(len(pieces))])
	}
	return text.String()
}

func allocatedBytes(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// closeCounter is a stream, or a user value, that counts how often it is closed.
type closeCounter struct {
	io.Reader
	closed int
}

func (c *closeCounter) Close() error {
	c.closed++
	return nil
}

func streamOf(text string) *closeCounter { return &closeCounter{Reader: strings.NewReader(text)} }

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errBroken }
