package fasthttp

import (
	"bytes"

	"github.com/tinehttp/tine/compress"
)

// Levels of gzip and deflate.
const (
	CompressNoCompression      = 0
	CompressBestSpeed          = 1
	CompressBestCompression    = 9
	CompressDefaultCompression = 6
	CompressHuffmanOnly        = -2
)

// Levels of brotli.
const (
	CompressBrotliNoCompression      = 0
	CompressBrotliBestSpeed          = 0
	CompressBrotliBestCompression    = 11
	CompressBrotliDefaultCompression = 4
)

// Levels of zstd.
const (
	CompressZstdSpeedNotSet = iota
	CompressZstdBestSpeed
	CompressZstdDefault
	CompressZstdSpeedBetter
	CompressZstdBestCompression
)

// minCompressSize is the shortest body that is compressed.
const minCompressSize = 200

// zstdCoding maps this package's four levels to zstd's own.
func zstdCoding(level int) compress.Coding {
	switch level {
	case CompressZstdBestSpeed:
		return compress.Zstd(1)
	case CompressZstdSpeedBetter:
		return compress.Zstd(7)
	case CompressZstdBestCompression:
		return compress.Zstd(11)
	}
	return compress.Zstd(compress.DefaultLevel)
}

// CompressHandler is CompressHandlerLevel at CompressDefaultCompression.
func CompressHandler(h RequestHandler) RequestHandler {
	return CompressHandlerLevel(h, CompressDefaultCompression)
}

// CompressHandlerLevel compresses the responses of h with gzip, deflate or zstd. The
// client's weights decide, and then that order.
func CompressHandlerLevel(h RequestHandler, level int) RequestHandler {
	return compressWith(h, compress.Gzip(level), compress.Deflate(level), zstdCoding(level))
}

// CompressHandlerBrotliLevel is CompressHandlerLevel with brotli as the first choice.
func CompressHandlerBrotliLevel(h RequestHandler, brotliLevel, otherLevel int) RequestHandler {
	return compressWith(h, compress.Brotli(brotliLevel), compress.Gzip(otherLevel), compress.Deflate(otherLevel), zstdCoding(otherLevel))
}

func compressWith(h RequestHandler, codings ...compress.Coding) RequestHandler {
	compressing := compress.Config{Codings: codings, MinSize: minCompressSize, Compressible: isCompressible, KeepETags: true}.Handler(h)
	return func(ctx *RequestCtx) {
		// Frameworks call this for a finished response, and pass a declared length on to net/http.
		resp := &ctx.Response
		declared := !resp.IsBodyStream() && resp.Header.ContentLength() > 0
		compressing(ctx)
		if declared && ctx.LastTimeoutErrorResponse() == nil && !ctx.Flushed() && !resp.IsBodyStream() && len(resp.Body()) > 0 {
			resp.Header.SetContentLength(len(resp.Body()))
		}
	}
}

// isCompressible adds the whole families that programs expect to be compressed.
func isCompressible(contentType []byte) bool {
	for _, family := range [...]string{"application/", "font/", "multipart/"} {
		if bytes.HasPrefix(contentType, []byte(family)) {
			return true
		}
	}
	return compress.Compressible(contentType)
}
