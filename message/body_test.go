package message

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

func TestRawBodyIsNeverWritten(t *testing.T) {
	memory := []byte("raw-rest")
	var resp Response
	resp.SetBodyRaw(memory[:3])
	want(t, "raw", responseBodyIsRaw(&resp), true)
	resp.AppendBodyString("++")
	wantText(t, "appended", resp.Body(), "raw++")
	want(t, "raw after appending", responseBodyIsRaw(&resp), false)
	resp.SetBodyRaw(memory[:3])
	copy(resp.SwapBody([]byte("new")), "xxx")
	wantText(t, "swapped in", resp.Body(), "new")
	wantText(t, "the caller's memory", memory, "raw-rest")
}

func TestBodyAgreesWithModel(t *testing.T) {
	rng := seeded()
	var resp Response
	var model string
	for range 5000 {
		piece := []byte(randomText(rng, 4, "a", "bc", strings.Repeat("0123456", 5000)))
		own := resp.Body()
		if rng.IntN(2) == 0 {
			piece = own[rng.IntN(len(own)+1):]
		}
		text := string(piece)
		switch rng.IntN(6) {
		case 0:
			resp.SetBody(piece)
			model = text
		case 1:
			resp.SetBodyRaw(piece)
			model = text
		case 2:
			resp.SetBodyRaw([]byte("raw"))
			resp.AppendBody(piece)
			model = "raw" + text
		case 3:
			resp.Reset()
			model = ""
		default:
			resp.AppendBody(piece)
			model += text
		}
		if string(resp.Body()) != model {
			t.Fatalf("body of %d bytes differs from its model of %d", len(resp.Body()), len(model))
		}
	}
}

func TestHeldBuffersAreNotRecycled(t *testing.T) {
	const size = 128 << 10
	var resp Response
	resp.SetBodyString(strings.Repeat("a", size))
	outgrown := resp.Body()
	resp.AppendBodyString("a")
	swapped := resp.SwapBody(nil)
	raw := bytes.Repeat([]byte("a"), size)
	resp.SetBodyRaw(raw)
	resp.Reset()
	for i := range 8 {
		new(Response).SetBodyString(strings.Repeat("b", size<<(i%2)))
	}
	for _, held := range [][]byte{outgrown, swapped, raw} {
		want(t, "overwritten", bytes.Contains(held, []byte("b")), false)
	}
	resp.KeepBodyBuffer = true
	resp.SetBody(raw)
	resp.Reset()
	want(t, "kept on request", cap(resp.buffer) >= size, true)
}

func TestReplacedStream(t *testing.T) {
	for name, replace := range map[string]func(*Response){
		"SetBody":    func(r *Response) { r.SetBodyString("x") },
		"SetBodyRaw": func(r *Response) { r.SetBodyRaw([]byte("x")) },
		"AppendBody": func(r *Response) { r.AppendBodyString("x") },
		"ResetBody":  (*Response).ResetBody,
		"Reset":      (*Response).Reset,
		"Body":       func(r *Response) { wantText(t, "Body", r.Body(), "stream") },
	} {
		var resp Response
		stream := streamOf("stream")
		resp.SetBodyStream(stream, -7)
		want(t, "unknown length", resp.Header.ContentLength(), -1)
		resp.SetBodyStream(stream, 6)
		replace(&resp)
		if stream.closed != 1 || resp.IsBodyStream() || resp.Header.ContentLength() != 0 || resp.Header.Peek("Content-Length") != nil {
			t.Errorf("after %s: closed %d times, head %q", name, stream.closed, &resp.Header)
		}
	}
}

type limitedStream struct {
	io.Reader
	all []byte
	err error
}

func (s limitedStream) ReadAll() ([]byte, error) { return s.all, s.err }

func TestBodyOfStream(t *testing.T) {
	req := received(t, "/", "Content-Type: application/x-www-form-urlencoded", "Content-Length: 3")
	req.SetBodyStream(limitedStream{all: []byte("a=1")}, 3)
	wantText(t, "through ReadAll", req.PostArgs().Peek("a"), "1")
	want(t, "ContentLength", req.Header.ContentLength(), 3)

	for cause, stream := range map[error]io.Reader{
		ErrBodyTooLarge: limitedStream{all: []byte("a=part"), err: ErrBodyTooLarge},
		errBroken:       io.MultiReader(strings.NewReader("a=part"), iotest.ErrReader(errBroken)),
	} {
		req.SetBodyStream(stream, -1)
		wantText(t, "Body", req.Body(), "")
		want(t, "PostArgs", req.PostArgs().Len(), 0)
		wantErr(t, "BodyWriteTo", req.BodyWriteTo(io.Discard), cause)
	}
}

func writerStreamOf(sw StreamWriter) *writerStream {
	var resp Response
	resp.SetBodyStreamWriter(sw)
	return resp.BodyStream().(*writerStream)
}

func TestStreamWriterRunsOnce(t *testing.T) {
	runs := 0
	write := func(w *bufio.Writer) {
		runs++
		_, _ = w.WriteString("text")
	}
	var out bytes.Buffer
	stream := writerStreamOf(write)
	must(t, stream.RunStreamWriter(&out))
	must(t, stream.Close())
	wantText(t, "run directly", out.Bytes(), "text")
	wantErr(t, "failing writer", writerStreamOf(write).RunStreamWriter(failingWriter{}), errBroken)

	stream = writerStreamOf(write)
	text, err := io.ReadAll(stream)
	must(t, err)
	must(t, stream.Close())
	wantText(t, "read", text, "text")
	want(t, "runs", runs, 3)
}

func TestClosedStreamWriterStillCleansUp(t *testing.T) {
	for _, reads := range []int{0, 1} {
		cleaned := make(chan struct{})
		stream := writerStreamOf(func(w *bufio.Writer) {
			defer close(cleaned)
			for w.Flush() == nil {
				_, _ = w.WriteString("event")
			}
			panic("not even this is a crash")
		})
		for range reads {
			_, err := stream.Read(make([]byte, 2))
			must(t, err)
		}
		must(t, stream.Close())
		<-cleaned
	}
}

func TestStreamWriterThatDoesNotReturn(t *testing.T) {
	panics := func(*bufio.Writer) { panic("boom") }
	if _, err := io.ReadAll(writerStreamOf(panics)); err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("Read after a panic: %v", err)
	}
	_, err := io.ReadAll(writerStreamOf(func(*bufio.Writer) { runtime.Goexit() }))
	wantErr(t, "Goexit", err, errWriterExited)

	defer func() { want(t, "panic that reaches the caller", recover(), "boom") }()
	_ = writerStreamOf(panics).RunStreamWriter(io.Discard)
}

func TestCompression(t *testing.T) {
	text := strings.Repeat("compress me ", 100)
	for coding, write := range map[string]func(*Response, *bufio.Writer) error{"gzip": (*Response).WriteGzip, "deflate": (*Response).WriteDeflate} {
		for _, streamed := range []bool{false, true} {
			var resp, back Response
			stream := streamOf(text)
			resp.SetBodyString(text)
			if streamed {
				resp.SetBodyStream(stream, len(text))
			}
			var wire bytes.Buffer
			must(t, withBuffer(&wire, func(w *bufio.Writer) error { return write(&resp, w) }))
			must(t, back.Read(bufio.NewReader(&wire)))
			wantText(t, "Content-Encoding", back.Header.ContentEncoding(), coding)
			wantText(t, "Vary", back.Header.Peek("Vary"), "Accept-Encoding")
			want(t, "stream closed", stream.closed == 1, streamed)

			back.Header.SetContentEncoding(strings.ToUpper(coding))
			plain, err := back.BodyUncompressed()
			must(t, err)
			wantText(t, "body", plain, text)
			_, err = back.BodyUncompressedWithLimit(len(text) - 1)
			wantErr(t, "over the limit", err, ErrBodyTooLarge)
			back.Header.SetContentEncoding("gzip, br")
			_, err = back.BodyUncompressed()
			wantErr(t, "two codings", err, ErrContentEncodingUnsupported)
		}
	}
}
