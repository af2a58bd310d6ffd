package h1server_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

// dialDefault returns a client without a deadline, of a server with default settings.
func dialDefault(t *testing.T, handler tine.RequestHandler) *st.Client {
	c := st.ServeFunc(t, st.Memory, handler).Dial()
	_ = c.SetDeadline(time.Time{})
	return c
}

// expectElapsed allows for the coarse clock, and for one more try after a timeout.
func expectElapsed(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); got < want || got > want+250*time.Millisecond {
		t.Errorf("it took %v, want %v", got, want)
	}
}

func TestDefaultReadTimeouts(t *testing.T) {
	for name, test := range map[string]struct {
		afterRequest bool // a whole one, and then a minute of silence
		input        string
		timeout      time.Duration
		cause        string // of the 408; empty for a close without a response
	}{
		"no input":   {false, "", tine.DefaultReadHeaderTimeout, ""},
		"first head": {false, "GET /", tine.DefaultReadHeaderTimeout, "head took too long"},
		"later head": {true, "GET /", tine.DefaultReadHeaderTimeout, "head took too long"},
		"body":       {true, st.Head("POST", "/", "Content-Length: 2") + "a", tine.DefaultStallTimeout, "body arrived too slowly"},
		"chunk":      {false, st.Head("POST", "/", st.Chunked) + "2", tine.DefaultStallTimeout, "body arrived too slowly"},
		"idle":       {true, "", tine.DefaultIdleTimeout - time.Minute, ""},
		"empty line": {true, "\r\n", tine.DefaultIdleTimeout - time.Minute, ""},
	} {
		t.Run(name, func(t *testing.T) {
			st.WithFakeTime(t, func(t *testing.T) {
				c := dialDefault(t, st.Echo)
				if test.afterRequest {
					c.Send(st.Get("/")).Expect(200, "/")
					time.Sleep(time.Minute)
				}
				start := time.Now()
				c.Send(test.input)
				if test.cause == "" {
					c.ExpectClosed()
				} else {
					c.ExpectLast(408, test.cause)
				}
				expectElapsed(t, start, test.timeout)
			})
		})
	}
}

func TestUploadAtTheMinimumRateIsServed(t *testing.T) {
	st.WithFakeTime(t, func(t *testing.T) {
		body := strings.Repeat("a", 600*tine.DefaultMinTransferRate)
		c := dialDefault(t, st.Echo).Send(strings.TrimSuffix(st.Post("/", body), body))
		for range 600 {
			time.Sleep(time.Second)
			c.Send(body[:tine.DefaultMinTransferRate])
		}
		c.Expect(200, "/"+body)
	})
}

func TestUploadAtHalfTheMinimumRateEndsAfterTwoStallTimeouts(t *testing.T) {
	st.WithFakeTime(t, func(t *testing.T) {
		c := dialDefault(t, st.Echo).Send(st.Head("POST", "/", "Content-Length: 60000"))
		start := time.Now()
		drip(c, strings.Repeat("a", 60000), 2*time.Second/tine.DefaultMinTransferRate)
		c.ExpectLast(408, "body arrived too slowly")
		if took := time.Since(start); (took - 2*tine.DefaultStallTimeout).Abs() > 2*time.Second {
			t.Errorf("it took %v", took)
		}
		time.Sleep(time.Second) // for drip to notice the close
	})
}

func TestResponseThatIsNotReadEndsAfterTheStallTimeout(t *testing.T) {
	st.WithFakeTime(t, func(t *testing.T) {
		failed := make(chan error)
		start := time.Now()
		dialDefault(t, func(ctx *tine.RequestCtx) {
			_ = ctx.Flush()
			_, err := io.Copy(ctx, st.Zeros{})
			failed <- err
		}).Send(st.Get("/"))
		err := <-failed
		if took := time.Since(start); !st.IsTimeout(err) || took < tine.DefaultStallTimeout || took > 2*tine.DefaultStallTimeout+time.Second {
			t.Errorf("got %v after %v", err, took)
		}
	})
}

func TestRefusedClientThatKeepsSendingIsClosedInTheEnd(t *testing.T) {
	st.WithFakeTime(t, func(t *testing.T) {
		c := dialDefault(t, st.Echo).Send(st.Head("POST", "/", "Content-Length: 999999999"))
		c.Expect(413, "body is too large\n")
		start := time.Now()
		var err error
		for err == nil && time.Since(start) < time.Hour {
			time.Sleep(time.Second)
			_, err = io.WriteString(c, "more")
		}
		if took := time.Since(start); took < 30*time.Second || took > 33*time.Second {
			t.Errorf("the server read on for %v", took)
		}
	})
}
