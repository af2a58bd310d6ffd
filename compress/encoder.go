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
	output  appendWriter
}

type appendWriter []byte

func (s *appendWriter) Write(p []byte) (int, error) {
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

// A streamEncoder compresses a body piece by piece. It holds the body to its declared length,
// which the client no longer sees, so that a cut one does not pass for whole.
type streamEncoder struct {
	encoder
	rest int // bytes that are still due, or unknownLength

	streams *atomic.Int64 // which counts this encoder, until it is released
	cleanup runtime.Cleanup
}

// newStreamEncoder returns nil if the body is to go out as it is.
func (w *wrapper) newStreamEncoder(coding codec.Coding, level, length int) *streamEncoder {
	e := &streamEncoder{rest: length, streams: &w.streams}
	if w.streams.Add(1) > w.maxStreams || e.start(coding, level) != nil {
		e.release()
		return nil
	}
	// Nobody releases the encoder of a handler that timed out.
	e.cleanup = runtime.AddCleanup(e, func(streams *atomic.Int64) { streams.Add(-1) }, e.streams)
	return e
}

func (e *streamEncoder) add(p []byte) error {
	if err := e.account(p); err != nil || len(p) == 0 {
		return err
	}
	return e.encode(p)
}

func (e *streamEncoder) finish(last []byte) error {
	if e.account(last) != nil || e.rest > 0 {
		return errWrongLength
	}
	return e.encodeLast(last)
}

func (e *streamEncoder) account(p []byte) error {
	switch {
	case e.rest == unknownLength:
	case len(p) > e.rest:
		return errWrongLength
	default:
		e.rest -= len(p)
	}
	return nil
}

func (e *streamEncoder) release() {
	if e.streams != nil {
		e.cleanup.Stop()
		e.streams.Add(-1)
		e.streams = nil
		e.encoder.release()
	}
}

// A brokenStream has the server cut the response short.
type brokenStream struct{ err error }

func (s brokenStream) Read([]byte) (int, error) { return 0, s.err }
