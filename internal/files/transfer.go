package files

import "io"

// A Destination takes the body of a response.
type Destination interface {
	// Write sends p at once.
	io.Writer

	// SendFile has the kernel send up to size bytes from offset of the file with that
	// descriptor. It sends fewer or none, with no error, if the rest has to be copied.
	SendFile(file uintptr, offset, size int64) (sent int64, _ error)

	// ChargeBuffer counts the buffer through which a file is copied, until the response ends.
	ChargeBuffer(size int)
}
