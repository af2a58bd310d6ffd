package websocket_test

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	coder "github.com/coder/websocket"

	"github.com/tinehttp/tine/websocket"
)

func TestMessagesThatCrossTheCloseOfADrainAreRead(t *testing.T) {
	read := make(chan string, 1)
	s := serve(t, false, func(ctx context.Context, conn *websocket.Conn) {
		var all []byte
		for {
			kind, message, err := conn.Read(ctx)
			if err != nil {
				if coder.CloseStatus(err) != websocket.StatusGoingAway {
					t.Errorf("the last read failed with %v", err)
				}
				read <- string(all)
				return
			}
			all = append(all, message...)
			if err := conn.Write(ctx, kind, message); !errors.Is(err, net.ErrClosed) {
				t.Errorf("a write after the close gave %v", err)
			}
		}
	}, websocket.Options{})
	_, client := s.open(upgrade, "")
	go func() { _ = s.Shutdown(boundedContext(t)) }() // the clean-up checks it
	if got, err := client.Peek(4); string(got) != "\x88\x02\x03\xe9" {
		t.Fatalf("got %q, %v, want a close with 1001", got, err)
	}
	const noMask = "\x00\x00\x00\x00"
	must(io.WriteString(client, "\x81\x81"+noMask+"a"+"\x81\x81"+noMask+"b"+"\x88\x82"+noMask+"\x03\xe9"))
	if got := <-read; got != "ab" {
		t.Errorf("the handler read %q, want both messages", got)
	}
	if got, err := io.ReadAll(client); len(got) != 4 || err != nil {
		t.Errorf("got %q, %v, want nothing after the close", got, err)
	}
}
