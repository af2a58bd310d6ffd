package main

import (
	"context"
	"encoding/json"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/state"
	"github.com/tinehttp/tine/websocket"
)

const (
	maxMessage = 4 << 10
	maxBacklog = 1000 // messages that a client may have missed
	keepFor    = time.Minute
	pollPeriod = 20 * time.Millisecond
)

var nextKey = []byte("next")

// A room is a log of numbered messages in the store that the workers share. Each
// client follows it at its own pace, so a slow one holds up no other.
type room struct {
	store state.Store
	watch sync.Once

	mu   sync.Mutex
	grew chan struct{} // closed and replaced when there are new messages
}

// An event is what a client is sent: first one without text, then one for each message.
type event struct {
	Next   int64  `json:"next"`   // where to go on after a reconnection
	Worker int    `json:"worker"` // that serves this client
	Text   string `json:"text,omitempty"`
}

func newRoom(store state.Store) *room { return &room{store: store, grew: make(chan struct{})} }

// join serves a client from the next message on, or from the one that ?next= names.
func (r *room) join(ctx *tine.RequestCtx) {
	r.watch.Do(func() { go r.poll() })
	next, err := r.next(ctx)
	if err != nil {
		ctx.Error(err.Error(), tine.StatusServiceUnavailable)
		return
	}
	if resume, err := ctx.QueryArgs().GetUint("next"); err == nil {
		next = min(next, int64(resume))
	}
	websocket.Handler(func(ctx context.Context, conn *websocket.Conn) {
		var listening sync.WaitGroup
		defer listening.Wait() // so that a worker stays for a message that it has read
		listening.Go(func() { r.listen(ctx, conn) })
		if r.follow(ctx, conn, next) != nil {
			_ = conn.Close(websocket.StatusTryAgainLater, "") // unless the client has gone
		}
	}, websocket.Options{MaxMessageSize: maxMessage})(ctx)
}

// listen publishes what the client says.
func (r *room) listen(ctx context.Context, conn *websocket.Conn) {
	for {
		_, text, err := conn.Read(ctx)
		if err != nil {
			return
		}
		// A message that has been read is published even if its sender leaves.
		if r.publish(context.WithoutCancel(ctx), text) != nil {
			_ = conn.Close(websocket.StatusTryAgainLater, "the room is full")
			return
		}
	}
}

// publish claims a number by storing the message under it. Whoever finds a number
// taken moves the counter on, so a worker that dies halfway leaves no gap.
func (r *room) publish(ctx context.Context, text []byte) error {
	for {
		number, err := r.next(ctx)
		if err != nil {
			return err
		}
		stored, err := r.store.SetIfAbsent(ctx, digits(number), text, keepFor)
		if err != nil {
			return err
		}
		if _, err := r.store.CompareAndSwap(ctx, nextKey, digits(number), digits(number+1), 0); stored || err != nil {
			return err
		}
	}
}

// follow sends the messages from number on, for as long as the client stays.
func (r *room) follow(ctx context.Context, conn *websocket.Conn, number int64) error {
	if err := send(ctx, conn, number, nil); err != nil {
		return err
	}
	for {
		r.mu.Lock()
		grew := r.grew
		r.mu.Unlock()
		end, err := r.next(ctx)
		if err != nil {
			return err
		}
		for number = max(number, end-maxBacklog); number < end; number++ {
			text, found, err := r.store.Get(ctx, nil, digits(number))
			if found {
				err = send(ctx, conn, number+1, text)
			}
			if err != nil {
				return err
			}
		}
		select {
		case <-grew:
		case <-ctx.Done():
			return nil
		}
	}
}

// poll wakes this worker's clients when any worker has published.
func (r *room) poll() {
	var seen int64
	for range time.Tick(pollPeriod) {
		if next, err := r.next(context.Background()); err == nil && next != seen {
			seen = next
			r.mu.Lock()
			close(r.grew)
			r.grew = make(chan struct{})
			r.mu.Unlock()
		}
	}
}

// next returns the number that the next message will get.
func (r *room) next(ctx context.Context) (int64, error) {
	count, err := r.store.Add(ctx, nextKey, 0, 0)
	return count.Value, err
}

func send(ctx context.Context, conn *websocket.Conn, next int64, text []byte) error {
	message, err := json.Marshal(event{next, os.Getpid(), string(text)})
	if err != nil {
		return err
	}
	return conn.Write(ctx, websocket.MessageText, message)
}

func digits(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
