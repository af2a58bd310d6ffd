package message

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"
)

// StreamWriter produces a body by writing it to w. It calls Flush for what must
// leave at once, returns as soon as w reports an error, and does not keep w.
type StreamWriter func(w *bufio.Writer)

var errWriterExited = errors.New("tine: the stream writer ended its goroutine")

func newWriterStream(write StreamWriter, eager bool) io.ReadCloser {
	if eager {
		return startEagerStream(write)
	}
	return &writerStream{write: write}
}

// A writerStream is the body that a StreamWriter produces. Whichever method is
// called first runs the function, so that it runs exactly once.
type writerStream struct {
	write StreamWriter
	once  sync.Once
	pipe  *io.PipeReader // set within once, unless RunStreamWriter came first
}

// RunStreamWriter runs the function on the caller's goroutine, and flushes. Its
// panics reach the caller. After a Read it copies what is left.
func (s *writerStream) RunStreamWriter(w io.Writer) error {
	first := false
	s.once.Do(func() { first = true })
	if first {
		return s.write.run(w)
	}
	_, err := io.Copy(w, s)
	return err
}

func (write StreamWriter) run(w io.Writer) error {
	return withBuffer(w, func(buffered *bufio.Writer) error {
		write(buffered)
		return nil
	})
}

// runGuarded is run for a goroutine of its own. It calls end however that ends.
func (write StreamWriter) runGuarded(w io.Writer, end func(error)) {
	err := errWriterExited
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("tine: panic in the stream writer: %v", cause)
		}
		end(err)
	}()
	err = write.run(w)
}

// start runs the function on a goroutine that writes to a pipe.
func (s *writerStream) start() {
	r, w := io.Pipe()
	s.pipe = r
	go s.write.runGuarded(w, func(err error) { w.CloseWithError(err) })
}

// Read returns what the function writes. Its panic becomes the error.
func (s *writerStream) Read(p []byte) (int, error) {
	s.once.Do(s.start)
	if s.pipe == nil {
		return 0, errStreamClosed
	}
	return s.pipe.Read(p)
}

// Close makes the function's writes fail. It starts one that has not run, for the
// sake of its deferred calls, and does not wait for it.
func (s *writerStream) Close() error {
	s.once.Do(s.start)
	if s.pipe == nil {
		return nil
	}
	return s.pipe.CloseWithError(errStreamClosed)
}
