package message

import (
	"errors"
	"io"
	"math"
	"strings"

	"github.com/tinehttp/tine/internal/codec"
)

// coding returns the content coding of the body, or "" if it has none. The field is
// a list, whose empty elements count for nothing (RFC 9110 5.6.1.2).
func (h *header) coding() (found codec.Coding, _ error) {
	for i := h.stored.Index(HeaderContentEncoding, 0); i >= 0; i = h.stored.Index(HeaderContentEncoding, i+1) {
		for name := range strings.SplitSeq(asString(h.stored.Value(i)), ",") {
			name = trim(name)
			if name == "" || equalFold(name, "identity") {
				continue
			}
			coding := codingNamed(name)
			if coding == "" || found != "" {
				return "", ErrContentEncodingUnsupported
			}
			found = coding
		}
	}
	return found, nil
}

func codingNamed(name string) codec.Coding {
	if equalFold(name, "x-gzip") { // RFC 9110 8.4.1.3
		return codec.Gzip
	}
	for _, coding := range codec.All {
		if equalFold(name, string(coding)) {
			return coding
		}
	}
	return ""
}

func namesCoding(h *RequestHeader) bool {
	coding, err := h.coding()
	return coding != "" || err != nil
}

func (b *body) uncompressed(h *header, maxBodySize int) ([]byte, error) {
	coding, err := h.coding()
	if err != nil {
		return nil, err
	}
	return b.decode(coding, maxBodySize)
}

func (b *body) decode(coding codec.Coding, maxBodySize int) ([]byte, error) {
	content, err := b.content()
	if err != nil || coding == "" {
		return content, err
	}
	content, err = b.decodeMetered(coding, content, b.decodeLimit(maxBodySize))
	if errors.Is(err, codec.ErrTooLarge) {
		return nil, ErrBodyTooLarge
	}
	return content, err
}

// decodeLimit keeps the default within what a server's memory budget can spare.
func (b *body) decodeLimit(maxBodySize int) int {
	if maxBodySize <= 0 && b.memory != nil {
		return int(min(DefaultMaxBodySize, max(b.memory.Budget().Limit()/4, 1<<20)))
	}
	return min(bodyLimit(maxBodySize), math.MaxInt-1)
}

// decodeMetered charges the decoder while it runs, and its output as that grows.
func (b *body) decodeMetered(coding codec.Coding, content []byte, maxSize int) (decoded []byte, err error) {
	working := int64(coding.DecoderSize(maxSize + 1))
	if !b.memory.Reserve(working) {
		return nil, ErrNoMemory
	}
	defer b.memory.Shrink(working)
	output := &meter{memory: b.memory}
	decoded, err = coding.DecodeWith(content, maxSize, func(decoder io.Reader) ([]byte, error) {
		output.source = decoder
		return io.ReadAll(output)
	})
	output.settle(int64(cap(decoded)))
	return decoded, err
}

// BodyGunzip is BodyGunzipWithLimit with DefaultMaxBodySize.
func (b *body) BodyGunzip() ([]byte, error) { return b.decode(codec.Gzip, 0) }

// BodyGunzipWithLimit returns the body decoded from gzip, in new memory. Past
// maxBodySize bytes it returns ErrBodyTooLarge.
func (b *body) BodyGunzipWithLimit(maxBodySize int) ([]byte, error) {
	return b.decode(codec.Gzip, maxBodySize)
}

// BodyInflate is BodyInflateWithLimit with DefaultMaxBodySize.
func (b *body) BodyInflate() ([]byte, error) { return b.decode(codec.Deflate, 0) }

// BodyInflateWithLimit returns the body decoded from deflate, in new memory. Past
// maxBodySize bytes it returns ErrBodyTooLarge.
func (b *body) BodyInflateWithLimit(maxBodySize int) ([]byte, error) {
	return b.decode(codec.Deflate, maxBodySize)
}

// BodyUnbrotli is BodyUnbrotliWithLimit with DefaultMaxBodySize.
func (b *body) BodyUnbrotli() ([]byte, error) { return b.decode(codec.Brotli, 0) }

// BodyUnbrotliWithLimit returns the body decoded from br, in new memory. Past
// maxBodySize bytes it returns ErrBodyTooLarge.
func (b *body) BodyUnbrotliWithLimit(maxBodySize int) ([]byte, error) {
	return b.decode(codec.Brotli, maxBodySize)
}

// BodyUnzstd is BodyUnzstdWithLimit with DefaultMaxBodySize.
func (b *body) BodyUnzstd() ([]byte, error) { return b.decode(codec.Zstd, 0) }

// BodyUnzstdWithLimit returns the body decoded from zstd, in new memory. Past
// maxBodySize bytes it returns ErrBodyTooLarge.
func (b *body) BodyUnzstdWithLimit(maxBodySize int) ([]byte, error) {
	return b.decode(codec.Zstd, maxBodySize)
}

// BodyUncompressed is BodyUncompressedWithLimit with DefaultMaxBodySize.
func (req *Request) BodyUncompressed() ([]byte, error) { return req.BodyUncompressedWithLimit(0) }

// BodyUncompressedWithLimit returns the body decoded as Content-Encoding says, or
// the borrowed body itself if that names no coding. Past maxBodySize decoded bytes it
// returns ErrBodyTooLarge.
func (req *Request) BodyUncompressedWithLimit(maxBodySize int) ([]byte, error) {
	req.restoreBodyFromForm()
	return req.uncompressed(&req.Header.header, maxBodySize)
}

// BodyUncompressed is BodyUncompressedWithLimit with DefaultMaxBodySize.
func (resp *Response) BodyUncompressed() ([]byte, error) { return resp.BodyUncompressedWithLimit(0) }

// BodyUncompressedWithLimit returns the body decoded as Content-Encoding says, or
// the borrowed body itself if that names no coding. Past maxBodySize decoded bytes it
// returns ErrBodyTooLarge.
func (resp *Response) BodyUncompressedWithLimit(maxBodySize int) ([]byte, error) {
	return resp.uncompressed(&resp.Header.header, maxBodySize)
}
