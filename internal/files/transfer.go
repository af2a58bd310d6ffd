package files

import "io"

// A Destination takes the body of a response.
type Destination interface {
	// Write sends p at once.
	io.Writer

	// CanSendFile reports whether SendFile is worth a call for a body of this size.
	CanSendFile(size int64) bool

	// SendFile has the kernel send up to size bytes from offset of the file with that
	// descriptor. It sends fewer, with no error, if the rest has to be copied.
	SendFile(file uintptr, offset, size int64) (sent int64, _ error)
}
