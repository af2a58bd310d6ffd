package transport_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func randomFile(t *testing.T, size int) (path string, content []byte) {
	path = filepath.Join(t.TempDir(), "file")
	content = make([]byte, size)
	st.Must(rand.NewChaCha8([32]byte{}).Read(content))
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path, content
}

// sendRange answers with size bytes of a file, from an offset.
func sendRange(path string) tine.RequestHandler {
	return func(ctx *tine.RequestCtx) {
		file := st.Must(os.Open(path))
		st.Must(file.Seek(int64(ctx.QueryArgs().GetUintOrZero("from")), io.SeekStart))
		ctx.SetBodyStream(file, ctx.QueryArgs().GetUintOrZero("size"))
	}
}

func TestFileIsSentFromItsOffset(t *testing.T) {
	path, content := randomFile(t, 12<<20)
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		c := st.ServeFunc(t, d, sendRange(path)).Dial()
		c.Send(st.Get("/?from=7&size=12000000") + st.Get("/?from=1&size=5") + st.Get("/?size=40000"))
		c.Expect(200, string(content[7:][:12_000_000]))
		c.Expect(200, string(content[1:6]))
		c.Expect(200, string(content[:40_000]))
	})
}

func TestFileThatHasShrunkCutsTheResponse(t *testing.T) {
	path, _ := randomFile(t, 100_000)
	s := st.ServeFunc(t, st.Loop, sendRange(path))
	resp := s.Dial().Send(st.Get("/?size=200000")).ReceiveHead("GET")
	if n, err := io.Copy(io.Discard, resp.Body); n != 100_000 || !errors.Is(err, io.ErrUnexpectedEOF) || len(s.Log.Take()) != 1 {
		t.Errorf("got %d bytes and %v", n, err)
	}
}

func TestPipeIsCopied(t *testing.T) {
	st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) {
		r, w, _ := os.Pipe()
		go func() {
			defer w.Close()
			st.Must(w.Write(make([]byte, 200_000)))
		}()
		ctx.SetBodyStream(r, 200_000)
	}).Dial().Send(st.Get("/")).Expect(200, string(make([]byte, 200_000)))
}

func TestFileThatIsNotReadTimesOut(t *testing.T) {
	t.Parallel()
	path, _ := randomFile(t, 0)
	if err := os.Truncate(path, 1<<30); err != nil {
		t.Fatal(err)
	}
	sent := make(chan int64, 1)
	st.Serve(t, st.Loop, &tine.Server{StallTimeout: 200 * time.Millisecond, Handler: func(ctx *tine.RequestCtx) {
		sendRange(path)(ctx)
		ctx.AfterResponse(func(_ int, n int64) { sent <- n })
	}}).Dial().Send(st.Get("/?size=1073741824"))
	if n := st.Await(t, "the end of the response", sent); n == 0 || n == 1<<30 {
		t.Errorf("%d bytes were sent", n)
	}
}
