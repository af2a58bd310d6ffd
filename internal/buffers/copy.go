package buffers

import "io"

// CopySize is the buffer that Copy holds while it runs.
const CopySize = 32 << 10

// Copy writes each piece of r to w as soon as it is read, until r ends or size bytes
// are copied. A negative size means all. It is no error if r ends early. Errors of r and
// of w are returned as they are.
//
// Unlike io.Copy it calls no WriteTo, which may be promoted from an embedded reader and
// so bypass Read.
func Copy(w io.Writer, r io.Reader, size int64) error {
	buffer := Get(CopySize)[:CopySize]
	defer Put(buffer)
	for size != 0 {
		if size > 0 {
			buffer = buffer[:min(size, CopySize)]
		}
		n, readErr := r.Read(buffer)
		if n > 0 {
			if _, err := w.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if readErr == io.EOF { // a wrapped EOF is a failure
			return nil
		}
		if readErr != nil {
			return readErr
		}
		if size > 0 {
			size -= int64(n)
		}
	}
	return nil
}
