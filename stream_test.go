package tine_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestStopRequestBodyEndsAReadAtAnyMoment(t *testing.T) {
	handler := func(ctx *tine.RequestCtx) {
		_ = ctx.SetReadDeadline(time.Time{})
		body := ctx.RequestBodyStream()
		result := make(chan error)
		go func() {
			_, err := io.ReadAll(body)
			result <- err
		}()
		for range ctx.ConnRequestNum() % 20 {
			runtime.Gosched()
		}
		ctx.StopRequestBody()
		fmt.Fprint(ctx, errors.Is(<-result, tine.ErrRequestEnded))
	}
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		c := st.Serve(t, d, &tine.Server{Handler: handler, StreamRequestBody: true}).Dial()
		p := st.ServeHTTP2(t, d, &tine.Server{Handler: handler, StreamRequestBody: true}).DialHTTP2()
		for range 60 {
			c.Send(st.Head("PUT", "/", "Content-Length: 2")+"a").Expect(200, "true")
			c.Send("b")
			p.Expect(p.Open(false, st.H2Request("PUT", "/")), 200, "true")
		}
	})
}

// streamers are the ways to send a body piece by piece.
var streamers = map[string]func(ctx *tine.RequestCtx, source io.Reader){
	"SetBodyStream": func(ctx *tine.RequestCtx, source io.Reader) { ctx.SetBodyStream(source, -1) },
	"SetBodyStreamWriter": func(ctx *tine.RequestCtx, source io.Reader) {
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) { copyAndFlush(w, w.Flush, source) })
	},
	"Flush": func(ctx *tine.RequestCtx, source io.Reader) { copyAndFlush(ctx, ctx.Flush, source) },
}

func copyAndFlush(w io.Writer, flush func() error, source io.Reader) {
	for buf, err := make([]byte, 100<<10), flush(); err == nil; err = errors.Join(err, flush()) {
		var n int
		n, err = source.Read(buf)
		_, _ = w.Write(buf[:n])
	}
}

func onEachStreamer(t *testing.T, test func(t *testing.T, d st.Driver, stream func(*tine.RequestCtx, io.Reader))) {
	for name, stream := range streamers {
		t.Run(name, func(t *testing.T) {
			st.EachDriver(t, func(t *testing.T, d st.Driver) { test(t, d, stream) })
		})
	}
}

func TestEachPieceArrivesWhenFlushed(t *testing.T) {
	onEachStreamer(t, func(t *testing.T, d st.Driver, stream func(*tine.RequestCtx, io.Reader)) {
		source, events := io.Pipe()
		c := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) { stream(ctx, source) }).Dial()
		body := c.Send(st.Get("/")).ReceiveHead("GET").Body
		for _, event := range []string{"data: 1\n\n", "data: 2\n\n"} {
			st.Must(io.WriteString(events, event))
			st.ExpectText(t, body, event)
		}
		events.Close()
		if rest := st.Must(io.ReadAll(body)); len(rest) > 0 {
			t.Errorf("then %q", rest)
		}
	})
}

func TestEndlessStreamEndsForHEAD(t *testing.T) {
	onEachStreamer(t, func(t *testing.T, d st.Driver, stream func(*tine.RequestCtx, io.Reader)) {
		c := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) { stream(ctx, st.Zeros{}) }).Dial()
		for range 2 {
			if resp := c.Send(st.Head("HEAD", "/")).ReceiveHead("HEAD"); resp.StatusCode != http.StatusOK {
				t.Errorf("got %d", resp.StatusCode)
			}
		}
	})
}

// countedZeros is an endless reader that counts what it gives.
type countedZeros struct{ given atomic.Int64 }

func (z *countedZeros) Read(p []byte) (int, error) {
	z.given.Add(int64(len(p)))
	return st.Zeros{}.Read(p)
}

// settled returns a count once it has stopped rising.
func settled(t *testing.T, count func() int64) int64 {
	last := count()
	since := time.Now()
	st.Eventually(t, "the count settles", func() bool {
		if now := count(); now != last {
			last = now
			since = time.Now()
		}
		return last > 0 && time.Since(since) > 50*time.Millisecond
	})
	return last
}

func TestSlowReaderSlowsTheWriter(t *testing.T) {
	t.Parallel()
	onEachStreamer(t, func(t *testing.T, d st.Driver, stream func(*tine.RequestCtx, io.Reader)) {
		var source countedZeros
		c := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) { stream(ctx, &source) }).Dial().Send(st.Get("/"))
		ahead := settled(t, source.given.Load)
		if ahead > 64<<20 {
			t.Errorf("%d bytes were made for a client that reads none", ahead)
		}
		st.Must(io.CopyN(io.Discard, c.ReceiveHead("GET").Body, ahead+1<<20))
	})
}

func TestUnreadAnswersHoldBackThePipeline(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		var calls atomic.Int64
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.SetBody(bytes.Repeat([]byte{byte(calls.Add(1))}, 1<<20))
		})
		c := s.Dial().Send(strings.Repeat(st.Get("/"), 1000))
		made := settled(t, calls.Load)
		if made > 64 {
			t.Errorf("%d answers were made for a client that reads none", made)
		}
		for i := range made + 6 {
			c.Expect(200, string(bytes.Repeat([]byte{byte(i + 1)}, 1<<20)))
		}
	})
}

func TestStreamThatFailsAtOnceIsA500(t *testing.T) {
	s := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) { ctx.SetBodyStream(iotest.ErrReader(os.ErrInvalid), -1) })
	// The head leaves by itself if the process stalls for some milliseconds.
	st.Eventually(t, "a 500 comes", func() bool {
		status := s.Dial().Send(st.Get("/")).ReceiveHead("GET").StatusCode
		return status == http.StatusInternalServerError
	})
	s.Log.Take()
}

type closeCounter struct {
	io.Reader
	closed chan struct{}
}

func (c closeCounter) Close() error {
	c.closed <- struct{}{}
	return nil
}

func TestFailedStreamDoesNotLookWhole(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		closed := make(chan struct{}, 10)
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			source := strings.NewReader("part")
			switch string(ctx.Path()) {
			case "/short":
				ctx.SetBodyStream(closeCounter{source, closed}, 10)
			case "/fails":
				ctx.SetBodyStream(closeCounter{io.MultiReader(source, iotest.ErrReader(fmt.Errorf("upstream: %w", io.EOF))), closed}, -1)
			case "/long":
				closed <- struct{}{}
				ctx.Response.Header.SetContentLength(2)
				_ = ctx.Flush()
				ctx.WriteString("part")
			}
		})
		for _, request := range []string{st.Get("/short"), st.Get("/fails"), st.Get("/long")} {
			c := s.Dial()
			if _, err := io.ReadAll(c.Send(request).ReceiveHead("GET").Body); err == nil {
				t.Errorf("%q looks whole", request)
			}
			c.Close()
			st.Await(t, "the stream's Close", closed)
		}
		st.Eventually(t, "each failure is logged", func() bool { return len(s.Log.Lines()) == 3 })
		s.Log.Take()
		if len(closed) > 0 {
			t.Error("a stream was closed twice")
		}
	})
}

func TestSpilledUploadIsRemoved(t *testing.T) {
	const size = 5 * st.MiB // a form keeps 4 MiB in memory
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		saved := t.TempDir() + "/saved"
		spill := t.TempDir()
		t.Setenv("TMPDIR", spill)
		s := st.Serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			file := st.Must(ctx.FormFile("file"))
			fmt.Fprint(ctx, len(st.Must(os.ReadDir(spill))), tine.SaveMultipartFile(file, saved))
			if ctx.QueryArgs().Has("kept") {
				ctx.Done()
			} else if ctx.QueryArgs().Has("late") {
				ctx.TimeoutErrorWithCode("late", tine.StatusRequestTimeout)
			}
		}})
		var form bytes.Buffer
		w := multipart.NewWriter(&form)
		st.Must(io.CopyN(st.Must(w.CreateFormFile("file", "a.bin")), st.Zeros{}, size))
		w.Close()
		for _, target := range []string{"/", "/?kept"} {
			c := s.Dial()
			c.Send(st.Post(target, form.String(), "Content-Type: "+w.FormDataContentType())).Expect(200, "1 <nil>")
			c.Send(st.Get("/", "Host: twice")).ExpectLast(400, "Host") // so the request before has ended
			if left := st.Must(os.ReadDir(spill)); len(left) > 0 || st.Must(os.Stat(saved)).Size() != size {
				t.Errorf("left %v", left)
			}
		}
		s.Dial().Send(st.Post("/?late", form.String(), "Content-Type: "+w.FormDataContentType())).ExpectLast(408, "late")
		st.Eventually(t, "the abandoned upload is removed", func() bool {
			runtime.GC()
			return len(st.Must(os.ReadDir(spill))) == 0
		})
	})
}

type untilCancelled struct{ context.Context }

func (r untilCancelled) Read([]byte) (int, error) {
	<-r.Done()
	return 0, r.Err()
}

func TestClientThatLeavesAStreamIsNotLogged(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		ended := make(chan struct{})
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.SetBodyStream(untilCancelled{ctx.Context()}, -1)
			ctx.AfterResponse(func(int, int64) { close(ended) })
		})
		c := s.Dial().Send(st.Get("/"))
		c.ReceiveHead("GET")
		c.Close()
		st.Await(t, "the end of the response", ended)
		if lines := s.Log.Take(); len(lines) > 0 {
			t.Errorf("logged %q", lines)
		}
	})
}

func TestAcceptPartialBodyKeepsTheHandlersResponse(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeHTTP2(t, d, &tine.Server{StreamRequestBody: true, MaxStreamedBodySize: 10, Handler: func(ctx *tine.RequestCtx) {
			if _, err := io.ReadAll(ctx.RequestBodyStream()); err != nil {
				ctx.AcceptPartialBody()
				ctx.SetStatusCode(tine.StatusAccepted)
			}
		}})
		s.Dial().Send(st.Head("POST", "/", "Content-Length: 9")+"part").HalfClose().ExpectLast(202, "")
		p := s.DialHTTP2()
		id := p.Open(false, st.H2Request("POST", "/"))
		p.Check(p.WriteData(id, true, make([]byte, 11)))
		p.Expect(id, 202, "")
	})
}

func TestPostBodyOfAStreamKeepsTheLimitOnMemory(t *testing.T) {
	const most = 16 << 10
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{StreamRequestBody: true, MaxRequestBodySize: most, Handler: func(ctx *tine.RequestCtx) {
		size := len(ctx.PostBody())
		if _, err := ctx.RequestBodyStream().Read(make([]byte, 1)); size == 0 && err == nil {
			t.Error("a read succeeded after the body had failed")
		}
		fmt.Fprint(ctx, size)
	}})
	p := s.DialHTTP2()
	for size, status := range map[int]int{most: 200, most + 1: 413} {
		body := strings.Repeat("b", size)
		id := p.Open(false, st.H2Request("POST", "/"))
		p.Check(p.WriteData(id, false, []byte(body[:most])))
		p.Check(p.WriteData(id, true, []byte(body[most:])))
		p.Expect(id, status, "")
		for _, request := range []string{st.Post("/", body), st.Head("POST", "/", st.Chunked) + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", size, body)} {
			if got := s.Dial().Send(request).Receive(); got.StatusCode != status {
				t.Errorf("%.70q: got %d %q", request, got.StatusCode, got.Text)
			}
		}
	}
}

func TestImmediateHeaderFlushSendsTheHeadAtOnce(t *testing.T) {
	st.WithFakeTime(t, func(t *testing.T) {
		source, sink := io.Pipe()
		defer sink.Close()
		c := st.ServeFunc(t, st.Memory, func(ctx *tine.RequestCtx) {
			ctx.Response.ImmediateHeaderFlush = true
			ctx.SetBodyStream(source, -1)
		}).Dial()
		start := time.Now()
		c.Send(st.Get("/")).ReceiveHead("GET")
		if took := time.Since(start); took > 0 {
			t.Errorf("the head came after %v", took)
		}
	})
}
