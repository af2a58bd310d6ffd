package limit_test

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
	st "github.com/tinehttp/tine/internal/servertest"
)

const (
	multipartField = "Content-Type: multipart/form-data; boundary=x"
	filePart       = "--x\r\nContent-Disposition: form-data; name=a; filename=a\r\n\r\n"
)

// expectCounted wants the heap to have grown by little more than the budget counts.
func expectCounted(t *testing.T, s *st.Server, before int64, connections int) {
	t.Helper()
	if race.Enabled || poison.Enabled {
		return
	}
	if uncounted := st.LiveHeap() - before - s.BufferedBytes(); uncounted > int64(connections)*connectionCost {
		t.Errorf("%d KiB for each connection are live and do not count", uncounted/int64(connections)>>10)
	}
}

func TestIdleConnectionKeepsNothingOfItsUpload(t *testing.T) {
	const connections = 4
	upload := st.Post("/", blob())
	for _, streamed := range []bool{false, true} {
		s := st.Serve(t, st.Goroutine, &tine.Server{StreamRequestBody: streamed, Handler: func(ctx *tine.RequestCtx) {
			if streamed {
				_, _ = io.ReadFull(ctx.RequestBodyStream(), make([]byte, 4*st.MiB))
			}
		}})
		before := st.LiveHeap()
		for range connections {
			s.Dial().Send(upload).Expect(200, "")
			st.LiveHeap() // so that the next upload gets another buffer
		}
		expectCounted(t, s, before, connections)
		runtime.KeepAlive(upload)
	}
}

// A stallingReader waits at its gate in place of its end.
type stallingReader struct {
	io.Reader
	gate *st.Gate
}

func (r stallingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n == 0 {
		r.gate.Wait()
	}
	return n, err
}

func TestStalledFormHoldsNoMoreThanCounts(t *testing.T) {
	const connections = 4
	for name, content := range map[string]string{
		"in a large file":       filePart + blob() + blob()[:st.MiB],
		"in a header of a part": "--x\r\n" + st.Numbered(9000, "%d:\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			g := st.NewGate()
			defer g.Open()
			s := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) {
				ctx.Request.SetBodyStream(stallingReader{strings.NewReader(content), g}, -1)
				ctx.FormValue("a")
			})
			before := st.LiveHeap()
			for range connections {
				s.Dial().Send(st.Post("/", "", multipartField))
				st.Await(t, "the end of the input", g.Entered)
			}
			expectCounted(t, s, before, connections)
		})
	}
}

func TestEventStreamLetsGoOfALargeEvent(t *testing.T) {
	g := st.NewGate()
	defer g.Open()
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.WriteString(blob()[:st.MiB])
		_ = ctx.Flush()
		g.Wait()
	}})
	for _, client := range []*http.Client{s.HTTPClient(), s.HTTP2Client()} {
		resp, err := client.Get(s.URL("/"))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		st.ExpectText(t, resp.Body, blob()[:st.MiB])
		st.Await(t, "a flush", g.Entered)
	}
	if held := s.BufferedBytes(); held > st.MiB/2 {
		t.Errorf("two quiet streams hold %d KiB", held>>10)
	}
}

// All begin together, and so could each hold a part of what they need.
func TestBurstOfUploadsTakesTurns(t *testing.T) {
	const uploads = 16
	form := filePart + blob()[:2*st.MiB] + "\r\n--x--\r\n"
	for name, upload := range map[string]string{
		"bodies": st.Post("/", form),
		"forms":  st.Post("/", form, multipartField),
		"chunks": st.Head("POST", "/", st.Chunked) + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(form), form),
	} {
		t.Run(name, func(t *testing.T) {
			s := st.Serve(t, st.Loop, &tine.Server{MaxBufferedBytes: 16 * st.MiB, Handler: func(ctx *tine.RequestCtx) { ctx.FormValue("a") }})
			var clients []*st.Client
			for range uploads {
				clients = append(clients, s.Dial())
			}
			var senders sync.WaitGroup
			defer senders.Wait()
			for _, c := range clients {
				senders.Go(func() { _, _ = io.WriteString(c, upload) }) // the response tells
			}
			for _, c := range clients {
				c.Expect(200, "")
			}
		})
	}
}

func TestFileInAFormIsNotTakenForManyParts(t *testing.T) {
	t.Parallel()
	g := st.NewGate()
	defer g.Open()
	s := st.ServeFunc(t, st.Loop, g.Handler)
	s.Dial().Send(st.Post("/wait", filePart+strings.Repeat("key: value\n", 5000)+"\r\n--x--\r\n", multipartField))
	st.Await(t, "the handler", g.Entered)
	if held := s.BufferedBytes(); held > 200<<10 {
		t.Errorf("%d KiB count for a file of 54 KiB", held>>10)
	}
}
