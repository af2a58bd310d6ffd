package websocket_test

import (
	"context"
	"io"
	"strings"
	"testing"

	coder "github.com/coder/websocket"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/websocket"
)

func TestUnfinishedMessagesStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const budget, clients, sent = 2 << 20, 16, 512 << 10
	failed := make(chan error, clients+1)
	s := serveServer(t, false, &tine.Server{MaxBufferedBytes: budget, Handler: websocket.Handler(func(ctx context.Context, conn *websocket.Conn) {
		kind, message, err := conn.Read(ctx)
		if err != nil {
			failed <- err
			return
		}
		_ = conn.Write(ctx, kind, message)
	}, websocket.Options{StallTimeout: -1})})

	unfinished := "\x82\xff\x00\x00\x00\x00\x00\x10\x00\x00mask" + strings.Repeat("x", sent)
	for range clients {
		_, client := s.open(upgrade, "")
		go func() { _, _ = io.WriteString(client, unfinished) }() // the server may close first
		go func() {
			_, _ = client.Peek(1) // a close frame, whose answer the server would wait 5 s for
			client.Close()
		}()
	}
	for range clients - budget/sent {
		select {
		case err := <-failed:
			if !strings.Contains(err.Error(), "MaxBufferedBytes") {
				t.Errorf("a read failed with %v", err)
			}
		case <-boundedContext(t).Done():
			t.Fatal("the clients hold more than the budget")
		}
	}

	conn, _ := s.dial(coder.DialOptions{})
	want := strings.Repeat("m", 100<<10)
	_ = conn.Write(t.Context(), websocket.MessageText, []byte(want))
	if _, got, err := conn.Read(boundedContext(t)); string(got) != want {
		t.Errorf("a prompt client got %d bytes, %v", len(got), err)
	}
}
