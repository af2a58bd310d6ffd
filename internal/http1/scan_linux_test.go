package http1

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// The assembly and the loads of words check no bounds of their own. Here the input ends
// where memory does, so a load beyond its capacity ends the test with a fault.
func TestNextReadsNothingBeyondItsInput(t *testing.T) {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	if err := unix.Mprotect(pages[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}

	long := strings.Repeat("x", 70)
	head := "POST /" + long + "?" + long + " HTTP/1.1\r\nA: " + long + "\r\nConnection: keep-alive\r\n" +
		"Content-Length: 0\r\nHost: " + long[:30] + "\r\n\r\n"
	m := Machine{}
	for spare := range 40 {
		for length := range len(head) + 1 {
			in := pages[size-spare-length : size-spare : size]
			copy(in[:cap(in)], head) // so that the spare capacity looks like more of it
			m.Reset()
			event, _, err := m.Next(in)
			if err != nil || (event == GotHead) != (length == len(head)) {
				t.Fatalf("%d bytes with %d to spare: event %d, error %v", length, spare, event, err)
			}
		}
	}
}
