// Package codec chooses, applies and undoes the content codings of RFC 9110 8.4.1.
// Encoders and decoders are large, so it recycles them.
package codec

import (
	"errors"

	"github.com/tinehttp/tine/internal/quirks"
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

// All lists the codings. It must not be changed.
var All = [...]Coding{Gzip, Deflate, Brotli, Zstd}

// Reasons for which a coding is not undone.
var (
	ErrTooLarge    = errors.New("decoded content is too large")
	ErrUnsupported = quirks.NewError("unsupported content coding")
)

var (
	errClosed = errors.New("the content coding was closed")
	errExcess = errors.New("data follows the end of the content coding")
)
