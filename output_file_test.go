package tine_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tinehttp/tine"
)

func randomFile(t *testing.T, size int) (path string, content []byte) {
	path, content = filepath.Join(t.TempDir(), "file"), make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(content))
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path, content
}

// sendRange answers with size bytes of a file, from an offset.
func sendRange(path string) tine.RequestHandler {
	return func(ctx *tine.RequestCtx) {
		file := must(os.Open(path))
		must(file.Seek(int64(ctx.QueryArgs().GetUintOrZero("from")), io.SeekStart))
		ctx.SetBodyStream(file, ctx.QueryArgs().GetUintOrZero("size"))
	}
}

func TestFileIsSentFromItsOffset(t *testing.T) {
	path, content := randomFile(t, 12<<20)
	onEachDriver(t, func(t *testing.T, d driver) {
		c := serveFunc(t, d, sendRange(path)).dial()
		c.send(get("/?from=7&size=12000000") + get("/?from=1&size=5") + get("/?size=40000"))
		c.expect(200, string(content[7:][:12_000_000]))
		c.expect(200, string(content[1:6]))
		c.expect(200, string(content[:40_000]))
	})
}

func TestFileThatHasShrunkCutsTheResponse(t *testing.T) {
	path, _ := randomFile(t, 100_000)
	s := serveFunc(t, onLoop, sendRange(path))
	resp := s.dial().send(get("/?size=200000")).receiveHead("GET")
	if n, err := io.Copy(io.Discard, resp.Body); n != 100_000 || !errors.Is(err, io.ErrUnexpectedEOF) || len(s.log.take()) != 1 {
		t.Errorf("got %d bytes and %v", n, err)
	}
}

func TestPipeIsCopied(t *testing.T) {
	serveFunc(t, onLoop, func(ctx *tine.RequestCtx) {
		r, w, _ := os.Pipe()
		go func() {
			defer w.Close()
			must(w.Write(make([]byte, 200_000)))
		}()
		ctx.SetBodyStream(r, 200_000)
	}).dial().send(get("/")).expect(200, string(make([]byte, 200_000)))
}

func TestFileThatIsNotReadTimesOut(t *testing.T) {
	t.Parallel()
	path, _ := randomFile(t, 0)
	if err := os.Truncate(path, 1<<30); err != nil {
		t.Fatal(err)
	}
	sent := make(chan int64, 1)
	serve(t, onLoop, &tine.Server{StallTimeout: patience / 150, Handler: func(ctx *tine.RequestCtx) {
		sendRange(path)(ctx)
		ctx.AfterResponse(func(_ int, n int64) { sent <- n })
	}}).dial().send(get("/?size=1073741824"))
	if n := await(t, "the end of the response", sent); n == 0 || n == 1<<30 {
		t.Errorf("%d bytes were sent", n)
	}
}
