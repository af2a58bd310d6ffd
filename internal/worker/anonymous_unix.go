//go:build unix && !linux

package worker

import (
	"os"

	"github.com/tinehttp/tine/internal/socket"
)

// anonymousFile returns a zeroed file that has no path.
func anonymousFile(_ string, size int) (int, error) {
	file, err := os.CreateTemp("", "tine-") // mode 0600
	if err != nil {
		return -1, err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return -1, err
	}
	if err := file.Truncate(int64(size)); err != nil {
		return -1, err
	}
	return socket.Dup(file)
}
