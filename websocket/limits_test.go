package websocket_test

import (
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	coder "github.com/coder/websocket"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/tinetest"
	"github.com/tinehttp/tine/websocket"
)

// Each client stops within a frame that the library is discarding.
func TestAClosingHandshakeEnds(t *testing.T) {
	const partOfAFrame = "\x82\xe4mask0123456789"
	options := websocket.Options{MaxMessageSize: 4, StallTimeout: -1}
	for name, handler := range map[string]func(context.Context, *websocket.Conn){
		"serve returns":     func(context.Context, *websocket.Conn) {},
		"a message too big": echo,
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &tine.Server{Handler: websocket.Handler(handler, options)}
			client, conn := tinetest.Pipe()
			defer client.Close()
			go func() { _ = server.ServeConn(conn) }() // the client sees any failure
			_, r := openOn(client, upgrade, partOfAFrame)
			if got, err := io.ReadAll(r); err != nil || len(got) == 0 || got[0] != 0x88 {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
			if err := server.Shutdown(boundedContext(t)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func TestAMessageAfterCloseReadHoldsUpNoShutdown(t *testing.T) {
	s := serve(t, false, func(ctx context.Context, conn *websocket.Conn) { <-conn.CloseRead(ctx).Done() }, websocket.Options{})
	conn, _ := s.dial(coder.DialOptions{})
	_ = conn.Write(t.Context(), websocket.MessageText, []byte("unwanted"))
	expectClose(t, conn, websocket.StatusPolicyViolation)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // the library would take 15 s
	defer cancel()
	if err := s.Shutdown(ctx); err != nil {
		t.Error(err)
	}
}

func TestAClientThatStallsWithinAMessageIsDropped(t *testing.T) {
	_, r := serve(t, false, echo, websocket.Options{StallTimeout: 50 * time.Millisecond}).open(upgrade, "\x82\x82maska")
	if got, err := io.ReadAll(r); len(got) > 0 || err != nil {
		t.Errorf("got %q, %v, want the end of the connection", got, err)
	}
}

// The library would wait 5 s for its turn to answer, and then fail the read.
func TestAPingDuringALongWriteIsAnsweredAfterIt(t *testing.T) {
	const size, header = 8 << 20, 10
	read := make(chan error, 1)
	_, r := serve(t, false, func(ctx context.Context, conn *websocket.Conn) {
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() { _ = conn.Write(ctx, websocket.MessageBinary, make([]byte, size)) })
		_, _, err := conn.Read(ctx)
		read <- err
	}, websocket.Options{}).open(upgrade, "")
	must(r.Discard(header))
	must(io.WriteString(r, "\x89\x81\x00\x00\x00\x00a"+"\x89\x80mask"+"\x82\x80mask"))
	if err := <-read; err != nil {
		t.Fatal(err)
	}
	must(r.Discard(size))
	if got, err := r.Peek(5); string(got) != "\x8a\x01a\x8a\x00" {
		t.Errorf("got %q, %v, want two pongs", got, err)
	}
}
