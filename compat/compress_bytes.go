package fasthttp

import (
	"bytes"
	"io"
	"math"

	"github.com/tinehttp/tine/compress"
)

func appendEncoded(coding compress.Coding, dst, src []byte) []byte {
	buffer := bytes.NewBuffer(dst)
	_ = coding.Encode(buffer, src) // a Buffer never fails
	return buffer.Bytes()
}

func writeEncoded(coding compress.Coding, w io.Writer, p []byte) (int, error) {
	if err := coding.Encode(w, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// appendDecoded takes a limit of zero for 1 GiB, and a negative one for none.
func appendDecoded(coding compress.Coding, dst, src []byte, limit int) ([]byte, error) {
	if limit < 0 {
		limit = math.MaxInt
	}
	content, err := coding.Decode(src, positiveOr(limit, defaultBufferedLimit))
	if dst == nil {
		return content, err
	}
	return append(dst, content...), err
}

func writeDecoded(coding compress.Coding, w io.Writer, p []byte) (int, error) {
	content, err := appendDecoded(coding, nil, p, 0)
	if err != nil {
		return 0, err
	}
	return w.Write(content)
}

// AppendGzipBytes appends the gzip encoding of src, at the default level.
func AppendGzipBytes(dst, src []byte) []byte {
	return AppendGzipBytesLevel(dst, src, CompressDefaultCompression)
}

// AppendGzipBytesLevel appends the gzip encoding of src.
func AppendGzipBytesLevel(dst, src []byte, level int) []byte {
	return appendEncoded(compress.Gzip(level), dst, src)
}

// WriteGzip writes the gzip encoding of p, at the default level, and returns len(p).
func WriteGzip(w io.Writer, p []byte) (int, error) {
	return WriteGzipLevel(w, p, CompressDefaultCompression)
}

// WriteGzipLevel writes the gzip encoding of p, and returns len(p).
func WriteGzipLevel(w io.Writer, p []byte, level int) (int, error) {
	return writeEncoded(compress.Gzip(level), w, p)
}

// AppendGunzipBytes appends what src decodes to, if that is at most 1 GiB.
func AppendGunzipBytes(dst, src []byte) ([]byte, error) {
	return AppendGunzipBytesWithLimit(dst, src, 0)
}

// AppendGunzipBytesWithLimit returns ErrBodyTooLarge past maxBodySize. Negative means no limit.
func AppendGunzipBytesWithLimit(dst, src []byte, maxBodySize int) ([]byte, error) {
	return appendDecoded(compress.Gzip(0), dst, src, maxBodySize)
}

// WriteGunzip writes what p decodes to, if that is at most 1 GiB, and returns its length.
func WriteGunzip(w io.Writer, p []byte) (int, error) { return writeDecoded(compress.Gzip(0), w, p) }

// AppendDeflateBytes appends the deflate encoding of src, at the default level.
func AppendDeflateBytes(dst, src []byte) []byte {
	return AppendDeflateBytesLevel(dst, src, CompressDefaultCompression)
}

// AppendDeflateBytesLevel appends the deflate encoding of src.
func AppendDeflateBytesLevel(dst, src []byte, level int) []byte {
	return appendEncoded(compress.Deflate(level), dst, src)
}

// WriteDeflate writes the deflate encoding of p, at the default level, and returns len(p).
func WriteDeflate(w io.Writer, p []byte) (int, error) {
	return WriteDeflateLevel(w, p, CompressDefaultCompression)
}

// WriteDeflateLevel writes the deflate encoding of p, and returns len(p).
func WriteDeflateLevel(w io.Writer, p []byte, level int) (int, error) {
	return writeEncoded(compress.Deflate(level), w, p)
}

// AppendInflateBytes appends what src decodes to, if that is at most 1 GiB.
func AppendInflateBytes(dst, src []byte) ([]byte, error) {
	return AppendInflateBytesWithLimit(dst, src, 0)
}

// AppendInflateBytesWithLimit returns ErrBodyTooLarge past maxBodySize. Negative means no limit.
func AppendInflateBytesWithLimit(dst, src []byte, maxBodySize int) ([]byte, error) {
	return appendDecoded(compress.Deflate(0), dst, src, maxBodySize)
}

// WriteInflate writes what p decodes to, if that is at most 1 GiB, and returns its length.
func WriteInflate(w io.Writer, p []byte) (int, error) { return writeDecoded(compress.Deflate(0), w, p) }

// AppendBrotliBytes appends the brotli encoding of src, at the default level.
func AppendBrotliBytes(dst, src []byte) []byte {
	return AppendBrotliBytesLevel(dst, src, CompressBrotliDefaultCompression)
}

// AppendBrotliBytesLevel appends the brotli encoding of src.
func AppendBrotliBytesLevel(dst, src []byte, level int) []byte {
	return appendEncoded(compress.Brotli(level), dst, src)
}

// WriteBrotli writes the brotli encoding of p, at the default level, and returns len(p).
func WriteBrotli(w io.Writer, p []byte) (int, error) {
	return WriteBrotliLevel(w, p, CompressBrotliDefaultCompression)
}

// WriteBrotliLevel writes the brotli encoding of p, and returns len(p).
func WriteBrotliLevel(w io.Writer, p []byte, level int) (int, error) {
	return writeEncoded(compress.Brotli(level), w, p)
}

// AppendUnbrotliBytes appends what src decodes to, if that is at most 1 GiB.
func AppendUnbrotliBytes(dst, src []byte) ([]byte, error) {
	return AppendUnbrotliBytesWithLimit(dst, src, 0)
}

// AppendUnbrotliBytesWithLimit returns ErrBodyTooLarge past maxBodySize. Negative means no limit.
func AppendUnbrotliBytesWithLimit(dst, src []byte, maxBodySize int) ([]byte, error) {
	return appendDecoded(compress.Brotli(0), dst, src, maxBodySize)
}

// WriteUnbrotli writes what p decodes to, if that is at most 1 GiB, and returns its length.
func WriteUnbrotli(w io.Writer, p []byte) (int, error) { return writeDecoded(compress.Brotli(0), w, p) }

// AppendZstdBytes appends the zstd encoding of src, at the default level.
func AppendZstdBytes(dst, src []byte) []byte {
	return AppendZstdBytesLevel(dst, src, CompressZstdDefault)
}

// AppendZstdBytesLevel appends the zstd encoding of src.
func AppendZstdBytesLevel(dst, src []byte, level int) []byte {
	return appendEncoded(zstdCoding(level), dst, src)
}

// WriteZstdLevel writes the zstd encoding of p, and returns len(p).
func WriteZstdLevel(w io.Writer, p []byte, level int) (int, error) {
	return writeEncoded(zstdCoding(level), w, p)
}

// AppendUnzstdBytes appends what src decodes to, if that is at most 1 GiB.
func AppendUnzstdBytes(dst, src []byte) ([]byte, error) {
	return AppendUnzstdBytesWithLimit(dst, src, 0)
}

// AppendUnzstdBytesWithLimit returns ErrBodyTooLarge past maxBodySize. Negative means no limit.
func AppendUnzstdBytesWithLimit(dst, src []byte, maxBodySize int) ([]byte, error) {
	return appendDecoded(zstdCoding(0), dst, src, maxBodySize)
}

// WriteUnzstd writes what p decodes to, if that is at most 1 GiB, and returns its length.
func WriteUnzstd(w io.Writer, p []byte) (int, error) { return writeDecoded(zstdCoding(0), w, p) }
