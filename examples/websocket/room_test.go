package main

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/state"
)

type slowStore struct {
	state.Store
	storing chan struct{}
}

func (s slowStore) SetIfAbsent(ctx context.Context, key, value []byte, ttl time.Duration) (bool, error) {
	close(s.storing)
	time.Sleep(100 * time.Millisecond)
	return s.Store.SetIfAbsent(ctx, key, value, ttl)
}

func TestADrainWaitsForAMessageThatHasBeenRead(t *testing.T) {
	store, err := state.Open(t.Name(), state.Options{})
	if err != nil {
		t.Fatal(err)
	}
	slow := slowStore{store, make(chan struct{})}
	chat := newRoom(slow)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &tine.Server{Handler: chat.join}
	go server.Serve(ln) //nolint:errcheck // a failure shows in the dial

	conn, _, err := websocket.Dial(t.Context(), "ws://"+ln.Addr().String(), nil) //nolint:bodyclose // the library does
	if err != nil {
		t.Fatal(err)
	}
	before, _ := chat.next(t.Context())
	_ = conn.Write(t.Context(), websocket.MessageText, []byte("last words"))
	<-slow.storing
	_ = conn.CloseNow()
	_ = server.Shutdown(t.Context())
	if after, err := chat.next(t.Context()); after != before+1 {
		t.Errorf("%d messages were published, %v", after-before, err)
	}
}
