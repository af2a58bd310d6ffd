package compress

import (
	"io"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/files"
	"github.com/tinehttp/tine/message"
)

// pieceSize is how much of a stream is read, and then made decodable, at a time.
const pieceSize = 32 << 10

// streamWriter is the stream that SetBodyStreamWriter sets.
type streamWriter interface {
	RunStreamWriter(w io.Writer) error
}

// wrapStream replaces the response's stream with its encoding, which then owns e.
func (e *streamEncoder) wrapStream(resp *tine.Response) {
	if length := resp.Header.ContentLength(); length >= 0 && e.rest == unknownLength {
		e.rest = length // the stream was set after a Flush
	}
	source := message.TakeBodyStream(resp)
	s := &encodedStream{encoder: e, source: files.DiskReader(source)}
	s.closer, _ = source.(io.Closer)
	if writer, ok := source.(streamWriter); ok {
		resp.SetBodyStream(&encodedWriter{s, writer}, unknownLength)
	} else {
		resp.SetBodyStream(s, unknownLength)
	}
}

// An encodedStream yields each piece of its source as it comes: the next may be far off.
type encodedStream struct {
	encoder *streamEncoder
	source  io.Reader
	closer  io.Closer // of the source, or nil
	unread  []byte
	err     error // follows unread
}

func (s *encodedStream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 && s.err == nil {
		s.err = s.encodePiece()
		s.unread = s.encoder.take()
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	if len(s.unread) > 0 {
		return n, nil
	}
	return n, s.err
}

func (s *encodedStream) encodePiece() error {
	e := s.encoder
	piece := buffers.Get(pieceSize)[:pieceSize]
	defer buffers.Put(piece)
	if e.rest != unknownLength {
		piece = piece[:min(e.rest, pieceSize)]
	}
	n := 0
	err := io.EOF
	if len(piece) > 0 {
		n, err = s.source.Read(piece)
	}
	if err == io.EOF || (err == nil && n == e.rest) { // a wrapped EOF is a failure
		if err := e.finish(piece[:n]); err != nil {
			return err
		}
		return io.EOF
	}
	if err := e.add(piece[:n]); err != nil {
		return err
	}
	return err
}

func (s *encodedStream) Close() error {
	s.unread = nil
	s.err = io.ErrClosedPipe
	s.encoder.release()
	if s.closer != nil {
		return s.closer.Close()
	}
	return nil
}

// An encodedWriter lets the server run a stream writer as it would without
// compression: on its own goroutine, with no pipe between.
type encodedWriter struct {
	*encodedStream
	writer streamWriter
}

func (s *encodedWriter) RunStreamWriter(w io.Writer) error {
	if s.unread != nil || s.err != nil { // a Read came first
		_, err := io.Copy(w, s.encodedStream)
		return err
	}
	if err := s.writer.RunStreamWriter(encodingWriter{s.encoder, w}); err != nil {
		return err
	}
	if err := s.encoder.finish(nil); err != nil {
		return err
	}
	_, err := w.Write(s.encoder.take())
	return err
}

type encodingWriter struct {
	encoder *streamEncoder
	dst     io.Writer
}

func (w encodingWriter) Write(p []byte) (int, error) {
	if err := w.encoder.add(p); err != nil {
		return 0, err
	}
	if _, err := w.dst.Write(w.encoder.take()); err != nil {
		return 0, err
	}
	return len(p), nil
}
