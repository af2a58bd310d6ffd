package websocket

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAStallCountsAgainstASender(t *testing.T) {
	const stallTimeout, head, tail = 30 * time.Second, "\x82\x82maska", "b"
	const longHead = "\x82\xff\x00\x00\x00\x00\x00\x03\x00\x00mask"
	full := strings.Repeat("a", minProgress)
	for name, c := range map[string]struct {
		pause, busy time.Duration // of the client before each write, and of the handler after each read
		writes      []string
		want        error
	}{
		"in a header":       {stallTimeout + 1, 0, []string{"\x82", "\x80mask"}, os.ErrDeadlineExceeded},
		"in a payload":      {stallTimeout + 1, 0, []string{head, tail}, os.ErrDeadlineExceeded},
		"between fragments": {stallTimeout * 2 / 3, 0, []string{"\x02\x81maska", "\x8a\x80mask", "\x80\x80mask"}, os.ErrDeadlineExceeded},
		"a trickle":         {stallTimeout * 2 / 3, 0, []string{longHead, full[1000:], full[1000:]}, os.ErrDeadlineExceeded},

		"silence between messages": {time.Hour, 0, []string{"\x02\x80mask\x80\x80mask\x8a\x80mask", head + tail}, errNoCloseFrame},
		"always within a message":  {stallTimeout - 1, 0, []string{head, tail + head, tail + head, tail}, errNoCloseFrame},
		"a long message":           {stallTimeout - 1, 0, []string{longHead, full, full, full}, errNoCloseFrame},
		"a busy handler":           {time.Second, time.Hour, []string{longHead, "a", "a", "a"}, errNoCloseFrame},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, conn := net.Pipe()
			gone := make(chan struct{})
			go func() {
				defer close(gone)
				defer client.Close()
				for _, text := range c.writes {
					time.Sleep(c.pause)
					_, _ = io.WriteString(client, text) // the reader tells whether it was dropped
				}
			}()
			wire := &wireConn{Conn: conn, stallTimeout: stallTimeout}
			p := make([]byte, 4096)
			var err error
			for ; err == nil; time.Sleep(c.busy) {
				_, err = wire.Read(p)
			}
			conn.Close()
			<-gone
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
}

func TestHeldPongsAreBounded(t *testing.T) {
	var pongs heldPongs
	pongs.hold()
	for range 2 * maxHeldPongs {
		pongs.onPing(t.Context(), nil)
	}
	if held := len(pongs.release()); held != maxHeldPongs || !pongs.onPing(t.Context(), nil) {
		t.Errorf("%d bytes were held, or a later ping is", held)
	}
}
