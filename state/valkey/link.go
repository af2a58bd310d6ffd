package valkey

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	driver "github.com/valkey-io/valkey-go"
)

const (
	// probePause is the time between two tries to reach a server that is away.
	probePause = 100 * time.Millisecond

	// maxCalls keeps the calls under way within valkey-go's queue of 1,024, whose
	// own wait for room heeds no deadline.
	maxCalls = 512
)

// A link is the way to the server. Once a call has gone unanswered, the others
// fail at once, and do not pile up, until a probe gets through.
type link struct {
	config  driver.ClientOption
	timeout time.Duration
	places  chan struct{}

	life    context.Context
	end     context.CancelFunc
	probes  sync.WaitGroup
	started sync.Once
	tried   chan struct{} // closed when the first probe has ended

	mu      sync.Mutex
	client  driver.Client // nil until a probe has connected
	outage  error         // why calls fail at once
	probing bool
}

type command func(context.Context, driver.Client) driver.ValkeyResult

func ping(ctx context.Context, c driver.Client) driver.ValkeyResult {
	return c.Do(ctx, c.B().Ping().Build())
}

func newLink(config driver.ClientOption, timeout time.Duration) *link {
	l := &link{config: config, timeout: timeout, places: make(chan struct{}, maxCalls), tried: make(chan struct{})}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// call sends a command at most once. A nil reply is no error.
func (l *link) call(ctx context.Context, send command) (reply driver.ValkeyMessage, _ error) {
	bounded, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	l.started.Do(func() { l.suspend(nil) })
	select {
	case <-l.tried:
	case <-l.life.Done():
	case <-bounded.Done():
		return reply, l.failure(ctx, bounded.Err())
	}
	select {
	case l.places <- struct{}{}:
		defer func() { <-l.places }()
	case <-bounded.Done():
		return reply, l.failure(ctx, bounded.Err())
	}
	client, err := l.usable()
	if err != nil {
		return reply, err
	}

	result := send(bounded, client)
	if err := result.NonValkeyError(); err != nil {
		if err = l.failure(ctx, err); ctx.Err() == nil {
			l.suspend(err)
		}
		return reply, err
	}
	reply, err = result.ToMessage()
	if refusal, refused := driver.IsValkeyErr(err); refused {
		return reply, explain(refusal)
	}
	return reply, nil
}

// failure returns the error of a call that got no answer.
func (l *link) failure(caller context.Context, cause error) error {
	if err := caller.Err(); err != nil {
		return err
	}
	if cause == context.DeadlineExceeded { //nolint:errorlint // a wrapped one says more
		cause = fmt.Errorf("no answer in %v", l.timeout)
	}
	return fmt.Errorf("%w: %s: %w", ErrUnavailable, strings.Join(l.config.InitAddress, ", "), cause)
}

func (l *link) usable() (driver.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return nil, ErrClosed
	}
	return l.client, l.outage
}

// suspend has calls fail with outage until the server answers.
func (l *link) suspend(outage error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.probing && l.life.Err() == nil {
		l.probing, l.outage = true, outage
		client := l.client
		l.probes.Go(func() { l.probeUntilAnswered(client) })
	}
}

func (l *link) probeUntilAnswered(client driver.Client) {
	for first := client == nil; ; first = false {
		var err error
		if client, err = l.probe(client); err != nil {
			err = l.failure(l.life, err)
		}
		l.mu.Lock()
		l.client, l.outage, l.probing = client, err, err != nil
		l.mu.Unlock()
		if first {
			close(l.tried)
		}
		if err == nil {
			return
		}
		select {
		case <-time.After(probePause):
		case <-l.life.Done():
			return
		}
	}
}

// probe makes the client if there is none. A client redials by itself.
func (l *link) probe(client driver.Client) (driver.Client, error) {
	if client != nil {
		ctx, cancel := context.WithTimeout(l.life, l.timeout)
		defer cancel()
		return client, ping(ctx, client).NonValkeyError()
	}
	client, err := driver.NewClient(l.config)
	if err != nil && client != nil {
		client.Close()
		client = nil
	}
	return client, err
}

func (l *link) close() {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.probes.Wait()
	if l.client != nil {
		l.client.Close()
	}
}
