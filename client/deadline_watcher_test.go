package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tinehttp/tine/client"
)

// Each way in which a call can be stuck ends by cancellation, by the limit on the
// whole, and by the limit on its own step.
func TestStuckCallsEnd(t *testing.T) {
	const brief = 40 * time.Millisecond
	silent := func(*peer) {}
	for _, test := range []struct {
		name, url string
		size      int
		step      client.Step
		script    func(*peer)
		limit     func(*client.Client) *time.Duration
	}{
		{"dial", "http://h/", 0, client.StepDial, nil, dialTimeout},
		{"handshake", "https://h/", 0, client.StepHandshake, silent, dialTimeout},
		{"write", "http://h/", 32 << 20, client.StepWrite, silent, writeTimeout},
		{"head", "http://h/", 0, client.StepReadHead, func(p *peer) { p.head() }, readTimeout},
		{"head after an upload", "http://h/", 40 << 10, client.StepReadHead,
			func(p *peer) { _, _ = io.Copy(io.Discard, p) }, readTimeout},
		{"dripping head", "http://h/", 0, client.StepReadHead, func(p *peer) {
			p.head()
			for err := error(nil); err == nil; time.Sleep(brief / 10) {
				_, err = io.WriteString(p, "\r\n")
			}
		}, readTimeout},
		{"body", "http://h/", 0, client.StepReadBody, func(p *peer) { p.head(); p.say(okReply[:len(okReply)-1]) }, readTimeout},
	} {
		for _, way := range []string{"cancel", "deadline", "Timeout", "own limit"} {
			call := func(t *testing.T, c *client.Client) (cause, err error) {
				if test.script == nil {
					c.Proxy = client.ProxyURL(nil)
					c.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { <-ctx.Done(); return nil, ctx.Err() }
				}
				req := request("POST", test.url, "")
				req.SetBodyRaw(make([]byte, test.size))
				ctx := context.Background()
				cause = client.ErrTimeout
				var cancel context.CancelFunc
				switch way {
				case "cancel":
					ctx, cancel = context.WithCancel(ctx)
					defer time.AfterFunc(2*brief, cancel).Stop()
					cause = context.Canceled
				case "deadline":
					ctx, cancel = context.WithTimeout(ctx, 2*brief)
					defer cancel()
					cause = context.DeadlineExceeded
				case "Timeout":
					c.Timeout = 2 * brief
				default:
					*test.limit(c) = brief
				}
				err = c.Do(ctx, req, new(client.Response))
				equal(t, "is a timeout", errors.Is(err, client.ErrTimeout), way != "cancel")
				return cause, err
			}
			t.Run(test.name+"/"+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					cause, err := call(t, piped(t, new(client.Client), func(p *peer) {
						test.script(p)
						<-t.Context().Done() // or the connection would close
					}))
					fails(t, err, test.step, cause)
					time.Sleep(brief) // the peer's pause
				})
			})
			// On a busy machine a real call may still be at an earlier step when it ends.
			t.Run(test.name+"/"+way+"/socket", func(t *testing.T) {
				t.Parallel()
				c := use(t, new(client.Client))
				if test.script != nil {
					c.Address = strings.TrimPrefix(mock(t, test.script), "http://")
				}
				if cause, err := call(t, c); !errors.Is(err, cause) {
					t.Errorf("got %v, want %v", err, cause)
				}
			})
		}
	}
}

func dialTimeout(c *client.Client) *time.Duration  { return &c.DialTimeout }
func writeTimeout(c *client.Client) *time.Duration { return &c.WriteTimeout }
func readTimeout(c *client.Client) *time.Duration  { return &c.ReadTimeout }

func TestContextsDeadlineOnASilentServer(t *testing.T) {
	for cancelAfter, want := range map[time.Duration]time.Duration{
		time.Hour: time.Hour, time.Second: time.Second, time.Millisecond: 5 * time.Millisecond,
	} {
		synctest.Test(t, func(t *testing.T) {
			c := use(t, &client.Client{Address: "127.0.0.1:1", Dial: func(context.Context, string, string) (net.Conn, error) {
				near, far := net.Pipe()
				go func() { _, _ = io.Copy(io.Discard, far) }()
				return near, nil
			}})
			ctx, cancel := context.WithTimeout(t.Context(), cancelAfter)
			defer cancel()
			start := time.Now()
			_, err := c.Get(ctx, "http://h/")
			fails(t, err, client.StepReadHead, client.ErrTimeout)
			equal(t, "time taken, on the test's clock", time.Since(start), want)
		})
	}
}

func TestLimitsBelongToOneCall(t *testing.T) {
	eachKind(t, func(t *testing.T, c *client.Client, mock func(func(*peer)) string) {
		stuck := make(chan struct{})
		url := mock(func(p *peer) {
			for head := p.head(); head != ""; head = p.head() {
				if strings.Contains(head, "/slow") {
					time.Sleep(80 * time.Millisecond) // beyond the watcher's first check
				} else if strings.Contains(head, "/stuck") {
					close(stuck)
					return
				}
				p.say(okReply)
			}
		})
		ctx, cancel := context.WithCancel(t.Context())
		first := must(c.Get(ctx, url))
		cancel()
		equal(t, "connection", must(c.Get(t.Context(), url+"/slow")).LocalAddr(), first.LocalAddr())
		_, err := c.Get(ctx, url)
		fails(t, err, client.StepPrepare, context.Canceled)

		reason := errors.New("reason")
		ctx, cancelFor := context.WithCancelCause(t.Context())
		go func() { <-stuck; cancelFor(reason) }()
		_, err = c.Get(ctx, url+"/stuck")
		fails(t, err, client.StepReadHead, context.Canceled)
		fails(t, err, client.StepReadHead, reason)
	})
}

// The watcher checks a context only after cancelDelay. A cancelled call must send nothing
// in that time.
func TestNothingIsSentAfterCancelling(t *testing.T) {
	received := make(chan string)
	url := mock(t, func(p *peer) { all, _ := io.ReadAll(p); received <- string(all) })

	ctx, cancel := context.WithCancel(t.Context())
	c := use(t, &client.Client{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		defer cancel()
		return new(net.Dialer).DialContext(ctx, network, address)
	}})
	_, err := c.Post(ctx, url, "text/plain", []byte("order"))
	equal(t, "request", <-received, "")
	equal(t, "Sent", failure(t, err, client.StepWrite, context.Canceled).Sent, false)

	// A producer that gives up cancels and closes. Its part must not pass for the whole.
	ctx, cancel = context.WithCancel(t.Context())
	body, producer := io.Pipe()
	go func() {
		_, _ = io.WriteString(producer, "part")
		cancel()
		producer.Close()
	}()
	req := request("POST", url, "")
	req.SetBodyStream(body, -1)
	err = use(t, &client.Client{}).Do(ctx, req, new(client.Response))
	equal(t, "the body has its end", strings.HasSuffix(<-received, "0\r\n\r\n"), false)
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
}
