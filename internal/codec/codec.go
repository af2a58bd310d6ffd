// Package codec applies and undoes the content codings of RFC 9110 8.4.1.
package codec

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// Coding is the name of a content coding, in lower case.
type Coding string

// The codings that this package knows.
const (
	Gzip    Coding = "gzip"
	Deflate Coding = "deflate" // the zlib format, despite its name
	Brotli  Coding = "br"
	Zstd    Coding = "zstd"
)

// Reasons for which a coding is not undone.
var (
	ErrTooLarge    = errors.New("decoded content is too large")
	ErrUnsupported = errors.New("unsupported content coding")
)

// A zstd frame names the window that its decoder must allocate. The first bound
// is always granted (RFC 9659), the second never exceeded.
const (
	minZstdWindow = 8 << 20
	maxZstdWindow = 512 << 20
)

// Decode returns what src decodes to, in new memory. It stops with ErrTooLarge
// as soon as that exceeds limit bytes, and returns no part on any error.
func (c Coding) Decode(src []byte, limit int) ([]byte, error) {
	decoded, err := c.decodeAtMost(src, min(limit, math.MaxInt-1)+1)
	switch {
	case len(decoded) > limit, errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, ErrTooLarge
	case err != nil:
		return nil, err
	}
	return decoded, nil
}

func (c Coding) decodeAtMost(src []byte, n int) ([]byte, error) {
	r, err := c.newReader(bytes.NewReader(src), n)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, int64(n)))
}

func (c Coding) newReader(src io.Reader, window int) (io.ReadCloser, error) {
	switch c {
	case Gzip:
		return gzip.NewReader(src)
	case Deflate:
		return zlib.NewReader(src)
	case Brotli:
		return io.NopCloser(brotli.NewReader(src)), nil
	case Zstd:
		window = min(max(window, minZstdWindow), maxZstdWindow)
		decoder, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(window)))
		if err != nil {
			return nil, fmt.Errorf("start zstd decoder: %w", err)
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, ErrUnsupported
}

// Writer encodes what is written to it. Flush makes all of that decodable, and
// Close ends the encoding; neither reaches the underlying writer's own method.
type Writer interface {
	io.WriteCloser
	Flush() error
}

// NewWriter returns a Gzip or Deflate encoder that writes to w. The levels are
// those of compress/flate; any other stands for the default.
func (c Coding) NewWriter(w io.Writer, level int) (Writer, error) {
	if level < gzip.HuffmanOnly || level > gzip.BestCompression {
		level = gzip.DefaultCompression
	}
	switch c {
	case Gzip:
		return gzip.NewWriterLevel(w, level)
	case Deflate:
		return zlib.NewWriterLevel(w, level)
	}
	return nil, ErrUnsupported
}
