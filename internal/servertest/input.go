package servertest

import (
	"fmt"
	"strings"
)

// MiB is a mebibyte.
const MiB = 1 << 20

// Zeros is an endless reader.
type Zeros struct{}

// Read fills p with zeros.
func (Zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Numbered joins n copies of format, each formatted with its index.
func Numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}
