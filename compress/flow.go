package compress

import (
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/codec"
)

var errWrongLength = errors.New("compress: the response body does not match its Content-Length")

// An encoder compresses into memory.
type encoder struct {
	library codec.Encoder
	output  sink
}

type sink []byte

func (s *sink) Write(p []byte) (int, error) {
	*s = append(*s, p...)
	return len(p), nil
}

func (e *encoder) start(coding codec.Coding, level int) error {
	return e.library.Start(coding, &e.output, level)
}

// encode leaves all that was written so far decodable.
func (e *encoder) encode(p []byte) error {
	if _, err := e.library.Write(p); err != nil {
		return err
	}
	return e.library.Flush()
}

func (e *encoder) encodeLast(p []byte) error {
	if _, err := e.library.Write(p); err != nil {
		return err
	}
	return e.library.Close()
}

// take returns the output since the last call. It lasts until more is encoded.
func (e *encoder) take() []byte {
	output := e.output
	e.output = output[:0]
	return output
}

func (e *encoder) release() {
	e.library.Abandon()
	buffers.Put(e.output)
	e.output = nil
}

// A flow compresses a body piece by piece. It holds the body to its declared length,
// which the client no longer sees, so that a cut one does not pass for whole.
type flow struct {
	encoder
	rest int // bytes that are still due, or unknownLength

	streams *atomic.Int64 // which counts this flow, until it is released
	cleanup runtime.Cleanup
}

// newFlow returns nil if the body is to go out as it is.
func (w *wrapper) newFlow(coding codec.Coding, level, length int) *flow {
	f := &flow{rest: length, streams: &w.streams}
	if w.streams.Add(1) > w.maxStreams || f.start(coding, level) != nil {
		f.release()
		return nil
	}
	// Nobody releases the flow of a handler that timed out.
	f.cleanup = runtime.AddCleanup(f, func(streams *atomic.Int64) { streams.Add(-1) }, f.streams)
	return f
}

func (f *flow) add(p []byte) error {
	if err := f.account(p); err != nil || len(p) == 0 {
		return err
	}
	return f.encode(p)
}

func (f *flow) finish(last []byte) error {
	if f.account(last) != nil || f.rest > 0 {
		return errWrongLength
	}
	return f.encodeLast(last)
}

func (f *flow) account(p []byte) error {
	switch {
	case f.rest == unknownLength:
	case len(p) > f.rest:
		return errWrongLength
	default:
		f.rest -= len(p)
	}
	return nil
}

func (f *flow) release() {
	if f.streams != nil {
		f.cleanup.Stop()
		f.streams.Add(-1)
		f.streams = nil
		f.encoder.release()
	}
}

// A brokenStream has the server cut the response short.
type brokenStream struct{ err error }

func (s brokenStream) Read([]byte) (int, error) { return 0, s.err }
