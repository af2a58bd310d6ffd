package tine_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
)

const (
	multipartField = "Content-Type: multipart/form-data; boundary=x"
	filePart       = "--x\r\nContent-Disposition: form-data; name=a; filename=a\r\n\r\n"
)

// expectCounted wants the heap to have grown by little more than the budget counts.
func (s *site) expectCounted(before int64, connections int) {
	s.t.Helper()
	if race.Enabled || poison.Enabled {
		return
	}
	if uncounted := liveHeap() - before - s.BufferedBytes(); uncounted > int64(connections)*connectionCost {
		s.t.Errorf("%d KiB for each connection are live and do not count", uncounted/int64(connections)>>10)
	}
}

func TestIdleConnectionKeepsNothingOfItsUpload(t *testing.T) {
	const connections = 4
	upload := post("/", blob())
	for _, streamed := range []bool{false, true} {
		s := serve(t, wrapped, &tine.Server{StreamRequestBody: streamed, Handler: func(ctx *tine.RequestCtx) {
			if streamed {
				_, _ = io.ReadFull(ctx.RequestBodyStream(), make([]byte, 4*mib))
			}
		}})
		before := liveHeap()
		for range connections {
			s.dial().send(upload).expect(200, "")
			liveHeap() // so that the next upload gets another buffer
		}
		s.expectCounted(before, connections)
		runtime.KeepAlive(upload)
	}
}

// A stallingReader waits at its gate in place of its end.
type stallingReader struct {
	io.Reader
	gate *gate
}

func (r stallingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n == 0 {
		r.gate.pass()
	}
	return n, err
}

func TestStalledFormHoldsNoMoreThanCounts(t *testing.T) {
	const connections = 4
	for name, content := range map[string]string{
		"in a large file":       filePart + blob() + blob()[:mib],
		"in a header of a part": "--x\r\n" + numbered(9000, "%d:\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate()
			defer g.open()
			s := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) {
				ctx.Request.SetBodyStream(stallingReader{strings.NewReader(content), g}, -1)
				ctx.FormValue("a")
			})
			before := liveHeap()
			for range connections {
				s.dial().send(post("/", "", multipartField))
				await(t, "the end of the input", g.entered)
			}
			s.expectCounted(before, connections)
		})
	}
}

func TestEventStreamLetsGoOfALargeEvent(t *testing.T) {
	g := newGate()
	defer g.open()
	s := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.WriteString(blob()[:mib])
		_ = ctx.Flush()
		g.pass()
	}})
	for _, client := range []*http.Client{s.httpClient(), s.http2Client()} {
		resp, err := client.Get(s.url("/"))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		expectText(t, resp.Body, blob()[:mib])
		await(t, "a flush", g.entered)
	}
	if held := s.BufferedBytes(); held > mib/2 {
		t.Errorf("two quiet streams hold %d KiB", held>>10)
	}
}

// All begin together, and so could each hold a part of what they need.
func TestBurstOfUploadsTakesTurns(t *testing.T) {
	const uploads = 16
	form := filePart + blob()[:2*mib] + "\r\n--x--\r\n"
	for name, upload := range map[string]string{
		"bodies": post("/", form),
		"forms":  post("/", form, multipartField),
		"chunks": head("POST", "/", chunked) + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(form), form),
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, onLoop, &tine.Server{MaxBufferedBytes: 16 * mib, Handler: func(ctx *tine.RequestCtx) { ctx.FormValue("a") }})
			var clients []*client
			for range uploads {
				clients = append(clients, s.dial())
			}
			var senders sync.WaitGroup
			defer senders.Wait()
			for _, c := range clients {
				senders.Go(func() { _, _ = io.WriteString(c, upload) }) // the response tells
			}
			for _, c := range clients {
				c.expect(200, "")
			}
		})
	}
}

func TestFileInAFormIsNotTakenForManyParts(t *testing.T) {
	t.Parallel()
	g := newGate()
	defer g.open()
	s := serveFunc(t, onLoop, g.handler)
	s.dial().send(post("/wait", filePart+strings.Repeat("key: value\n", 5000)+"\r\n--x--\r\n", multipartField))
	await(t, "the handler", g.entered)
	if held := s.BufferedBytes(); held > 200<<10 {
		t.Errorf("%d KiB count for a file of 54 KiB", held>>10)
	}
}
