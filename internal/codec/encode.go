package codec

import (
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	brrr "github.com/molecule-man/go-brrr"
)

// These windows keep an encoder to a few megabytes. The libraries' own, of 4 and 8 MiB,
// are for files.
const (
	brotliWindowBits = 18
	zstdWindowBits   = 19
)

// Writer encodes what is written to it. Flush makes all of that decodable, and
// Close ends the encoding; neither reaches the underlying writer's own method.
type Writer interface {
	io.WriteCloser
	Flush() error
}

// NewWriter returns a started Encoder.
func (c Coding) NewWriter(w io.Writer, level int) (Writer, error) {
	e := new(Encoder)
	if err := e.Start(c, w, level); err != nil {
		return nil, err
	}
	return e, nil
}

// An Encoder is a Writer that can be started again and again without allocating.
// The zero value is closed.
type Encoder struct{ writer *pooledWriter }

// Start begins an encoding that is written to w. The levels are those of
// compress/flate for Gzip and Deflate, 0 to 11 for Brotli and 1 to 22 for Zstd;
// any other stands for the default.
func (e *Encoder) Start(c Coding, w io.Writer, level int) error {
	i := slices.Index(All[:], c)
	if i < 0 {
		return ErrUnsupported
	}
	level = c.libraryLevel(level)
	pool := &writerPools[i][level-gzip.HuffmanOnly]
	pooled, ok := pool.Get().(*pooledWriter)
	if !ok {
		library, err := c.newLibraryWriter(level)
		if err != nil {
			return err
		}
		pooled = &pooledWriter{pool: pool, libraryWriter: library}
	}
	pooled.output.Writer = w
	pooled.Reset(&pooled.output)
	e.writer = pooled
	return nil
}

// Write encodes p, and may hold some of it back.
func (e *Encoder) Write(p []byte) (int, error) {
	if e.writer == nil {
		return 0, errClosed
	}
	return e.writer.Write(p)
}

// Flush writes what was held back.
func (e *Encoder) Flush() error {
	if e.writer == nil {
		return errClosed
	}
	return e.writer.Flush()
}

// Close writes the end of the encoding, unless e is closed.
func (e *Encoder) Close() error {
	if e.writer == nil {
		return nil
	}
	defer e.Abandon()
	return e.writer.Close()
}

// Abandon closes e without writing anything.
func (e *Encoder) Abandon() {
	if pooled := e.writer; pooled != nil {
		e.writer = nil
		pooled.output.Writer = nil
		pooled.pool.Put(pooled)
	}
}

// writerPools has a pool for each coding and level.
var writerPools [len(All)][brotli.BestCompression - gzip.HuffmanOnly + 1]sync.Pool

type pooledWriter struct {
	libraryWriter
	pool   *sync.Pool
	output struct{ io.Writer } // lets go of a destination without the cost of a Reset
}

type libraryWriter interface {
	Writer
	Reset(io.Writer)
}

func (c Coding) libraryLevel(level int) int {
	within := func(least, most, otherwise int) int {
		if level < least || level > most {
			return otherwise
		}
		return level
	}
	switch c {
	case Brotli:
		return within(brotli.BestSpeed, brotli.BestCompression, 4)
	case Zstd:
		return int(zstd.EncoderLevelFromZstd(within(1, 22, 3)))
	}
	return within(gzip.HuffmanOnly, gzip.BestCompression, gzip.DefaultCompression)
}

func (c Coding) newLibraryWriter(level int) (libraryWriter, error) {
	switch c {
	case Gzip:
		return gzip.NewWriterLevel(nil, level)
	case Deflate:
		return zlib.NewWriterLevel(nil, level)
	case Brotli:
		return newBrotliWriter(level)
	}
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevel(level)), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<zstdWindowBits), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
}

// maxFastBrotli is the highest level for go-brrr, which takes half the time of the other
// library. Above it, go-brrr holds four times the memory, and starts goroutines.
const maxFastBrotli = 9

func newBrotliWriter(level int) (libraryWriter, error) {
	if level > maxFastBrotli {
		return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: level, LGWin: brotliWindowBits}), nil
	}
	w, err := brrr.NewWriterOptions(nil, level, brrr.WriterOptions{LGWin: brotliWindowBits})
	return fastBrotliWriter{w}, err
}

type fastBrotliWriter struct{ *brrr.Writer }

// Reset hints at a small input. For one of 1 MiB or more, the library would take tables
// of 4 MiB to save under 1% of the bytes.
func (w fastBrotliWriter) Reset(dst io.Writer) { w.ResetWithSizeHint(dst, 1<<brotliWindowBits) }
