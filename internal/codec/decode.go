package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/tinehttp/tine/internal/quirks"
)

// maxPooledOutput keeps a brotli decoder out of the pool once its window, which
// grows with the output, is large.
const maxPooledOutput = 1 << 20

// Decode returns what src decodes to, in new memory. It stops with ErrTooLarge
// as soon as that exceeds limit bytes, and returns no part on any error.
func (c Coding) Decode(src []byte, limit int) ([]byte, error) {
	return c.DecodeWith(src, limit, io.ReadAll)
}

// DecodeWith is Decode with readAll in the place of io.ReadAll.
func (c Coding) DecodeWith(src []byte, limit int, readAll func(io.Reader) ([]byte, error)) ([]byte, error) {
	tooMany := min(limit, math.MaxInt-1) + 1
	r, err := c.NewReader(bytes.NewReader(src), tooMany)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	decoded, err := readAll(io.LimitReader(r, int64(tooMany)))
	switch {
	case len(decoded) > limit:
		return nil, ErrTooLarge
	case err != nil:
		return nil, err
	}
	return decoded, nil
}

// NewReader returns a decoder of src, and may read from src at once. A positive limit
// is the caller's promise to use no more than that many decoded bytes, which spares
// the memory of a larger window. A zstd frame that needs a window above 8 MiB fails
// with ErrTooLarge. Close does not reach src, and must not be called during a Read.
func (c Coding) NewReader(src io.Reader, limit int) (io.ReadCloser, error) {
	i := slices.Index(All[:], c)
	if i < 0 {
		return nil, ErrUnsupported
	}
	d, ok := decoders[i].Get().(*decoder)
	if !ok {
		d = &decoder{coding: c, pool: &decoders[i], input: bufio.NewReader(nil)}
	}
	d.input.Reset(struct{ io.Reader }{src})
	d.decoded = 0
	if err := d.start(limit); err != nil {
		return nil, err
	}
	return &reader{decoder: d}, nil
}

var decoders [len(All)]sync.Pool

type decoder struct {
	coding  Coding
	pool    *sync.Pool
	input   *bufio.Reader
	frames  zstdFrames
	output  io.Reader
	bare    bool // output reads deflate without the zlib wrapper
	decoded int64
}

func (d *decoder) start(limit int) error {
	switch d.coding {
	case Gzip:
		return d.startGzip()
	case Deflate:
		return d.startDeflate()
	case Brotli:
		return d.startBrotli(limit)
	}
	return d.startZstd(limit)
}

func (d *decoder) startGzip() (err error) {
	if used, ok := d.output.(*gzip.Reader); ok {
		return used.Reset(d.input)
	}
	d.output, err = gzip.NewReader(d.input)
	return err
}

// startDeflate also takes the bare stream that some senders mean by this coding
// (RFC 9110 8.4.1.2).
func (d *decoder) startDeflate() (err error) {
	header, err := d.input.Peek(2)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	const methodMask, deflateMethod = 0x8f, 8 // RFC 1950 2.2
	bare := header[0]&methodMask != deflateMethod || binary.BigEndian.Uint16(header)%31 != 0
	bare = bare && !quirks.Enabled // programs on compat expect zlib's error
	if used, ok := d.output.(flate.Resetter); ok && bare == d.bare {
		return used.Reset(d.input, nil)
	}
	d.bare = bare
	if bare {
		d.output = flate.NewReader(d.input)
		return nil
	}
	d.output, err = zlib.NewReader(d.input)
	return err
}

func (d *decoder) startBrotli(limit int) error {
	if err := narrowBrotli(d.input, limit); err != nil {
		return err
	}
	if used, ok := d.output.(*brotli.Reader); ok {
		return used.Reset(d.input)
	}
	d.output = brotli.NewReader(d.input)
	return nil
}

func (d *decoder) startZstd(limit int) (err error) {
	descriptor := zstdDescriptorFor(limit)
	d.frames = zstdFrames{input: d.input, descriptor: descriptor}
	var input io.Reader = d.input
	if descriptor < maxZstdDescriptor {
		input = &d.frames
	}
	maxWindow := zstd.WithDecoderMaxWindow(zstdWindow(descriptor))
	if used, ok := d.output.(*zstd.Decoder); ok {
		return used.ResetWithOptions(input, maxWindow)
	}
	// With a concurrency of one it has no goroutine to end.
	d.output, err = zstd.NewReader(input, zstd.WithDecoderConcurrency(1), maxWindow)
	return err
}

func (d *decoder) read(p []byte) (int, error) {
	n, err := d.output.Read(p)
	d.decoded += int64(n)
	switch {
	case err == nil:
	case err == io.EOF && (d.coding == Deflate || d.coding == Zstd):
		// The first stops at the end of its stream without reading on. The second
		// takes a source that is cut between two frames for one that has ended.
		_, err = d.input.ReadByte()
		if err == nil {
			err = errExcess
		}
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		err = ErrTooLarge
	}
	return n, err
}

func (d *decoder) recycle() {
	d.input.Reset(nil)
	if d.coding != Brotli || d.decoded <= maxPooledOutput {
		d.pool.Put(d)
	}
}

// A reader is one use of a decoder.
type reader struct {
	decoder *decoder
	err     error
}

// Read recycles only a decoder that came to a clean end, so that no state of a
// broken message can reach the next.
func (r *reader) Read(p []byte) (n int, _ error) {
	if r.err != nil {
		return 0, r.err
	}
	d := r.decoder
	n, r.err = d.read(p)
	if r.err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		r.decoder = nil
		d.recycle()
	}
	return n, r.err
}

func (r *reader) Close() error {
	r.decoder = nil
	r.err = errClosed
	return nil
}
