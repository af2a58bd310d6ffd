package message

import (
	"bufio"
	"compress/flate"
	"io"

	"github.com/tinehttp/tine/internal/codec"
)

// minCompressedBody is the size below which a coding costs more bytes than it saves.
const minCompressedBody = 200

// WriteGzip is WriteGzipLevel with the default level.
func (resp *Response) WriteGzip(w *bufio.Writer) error {
	return resp.WriteGzipLevel(w, flate.DefaultCompression)
}

// WriteGzipLevel compresses the body at a level of compress/flate, says so in Header,
// and calls Write. A body that is small, encoded, partial, or an image, sound or
// video is written as it is. It is for the caller to heed Accept-Encoding, and to give
// the compressed body a strong ETag of its own, or a weak one.
func (resp *Response) WriteGzipLevel(w *bufio.Writer, level int) error {
	return resp.writeCompressed(w, codec.Gzip, level)
}

// WriteDeflate is WriteDeflateLevel with the default level.
func (resp *Response) WriteDeflate(w *bufio.Writer) error {
	return resp.WriteDeflateLevel(w, flate.DefaultCompression)
}

// WriteDeflateLevel is WriteGzipLevel with the deflate coding.
func (resp *Response) WriteDeflateLevel(w *bufio.Writer, level int) error {
	return resp.writeCompressed(w, codec.Deflate, level)
}

func (resp *Response) worthCompressing() bool {
	h := &resp.Header
	mediaType := asString(h.ContentType())
	isMedia := hasPrefixFold(mediaType, "video/") || hasPrefixFold(mediaType, "audio/") ||
		(hasPrefixFold(mediaType, "image/") && !hasPrefixFold(mediaType, "image/svg"))
	return !isMedia && len(h.ContentEncoding()) == 0 && h.StatusCode() != StatusPartialContent &&
		(resp.stream != nil || len(resp.held()) >= minCompressedBody)
}

func (resp *Response) writeCompressed(w *bufio.Writer, coding codec.Coding, level int) error {
	if !resp.worthCompressing() {
		return resp.Write(w)
	}
	if resp.stream != nil {
		source := resp.stream
		resp.stream = nil // closed by its wrapper
		resp.SetBodyStream(&compressedStream{source, coding, level}, -1)
	} else if err := resp.compress(coding, level); err != nil {
		return err
	}
	resp.Header.SetContentEncoding(string(coding))
	resp.Header.AddVary(HeaderAcceptEncoding)
	return resp.Write(w)
}

func (b *body) compress(coding codec.Coding, level int) error {
	var compressed body
	encoder, err := coding.NewWriter((*bufferWriter)(&compressed), level)
	if err != nil {
		return err
	}
	_, _ = encoder.Write(b.held()) // an error sticks, so Close reports it
	if err := encoder.Close(); err != nil {
		return err
	}
	b.buffer = compressed.buffer
	b.changed()
	return nil
}

// A compressedStream lasts for one Write, which runs it and so never calls Read.
type compressedStream struct {
	io.Reader
	coding codec.Coding
	level  int
}

// RunStreamWriter passes on each piece of the source as it comes.
func (s *compressedStream) RunStreamWriter(w io.Writer) error {
	encoder, err := s.coding.NewWriter(w, s.level)
	if err != nil {
		return err
	}
	if err := copyStream(flushingWriter{encoder}, s.Reader); err != nil {
		return err
	}
	return encoder.Close()
}

func (s *compressedStream) Close() error {
	if closer, ok := s.Reader.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

type flushingWriter struct{ encoder codec.Writer }

func (f flushingWriter) Write(p []byte) (int, error) {
	n, err := f.encoder.Write(p)
	if err == nil {
		err = f.encoder.Flush()
	}
	return n, err
}
