package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/tinehttp/tine/bench/internal/procfs"
)

// machine is the state of the whole machine's memory, in bytes.
type machine struct {
	total, available     int64
	sockets, socketLimit int64 // in TCP buffers, and where the kernel starts to ration them
}

func readMachine(socketLimit int64) (machine, error) {
	total, totalErr := procfs.Number[int64]("/proc/meminfo", "MemTotal:")
	available, availableErr := procfs.Number[int64]("/proc/meminfo", "MemAvailable:")
	pages, pagesErr := procfs.Number[int64]("/proc/net/sockstat", " mem ") // TCP's line comes first
	m := machine{total << 10, available << 10, pages * int64(os.Getpagesize()), socketLimit}
	return m, cmp.Or(totalErr, availableErr, pagesErr)
}

func socketMemoryLimit() (int64, error) {
	content, err := os.ReadFile("/proc/sys/net/ipv4/tcp_mem")
	if err != nil {
		return 0, err
	}
	var low, pressure int64
	_, err = fmt.Sscan(string(content), &low, &pressure)
	return pressure * int64(os.Getpagesize()), err
}

// roomFor says why that many more bytes cannot be taken, or returns nil.
func (m machine) roomFor(more int64) error {
	switch {
	case m.available-more < m.total/4:
		return fmt.Errorf("%s are available, and a quarter of %s must stay so", mib(m.available), mib(m.total))
	case m.sockets >= m.socketLimit:
		return fmt.Errorf("TCP buffers hold %s, and the kernel rations them from %s", mib(m.sockets), mib(m.socketLimit))
	}
	return nil
}

func mib(bytes int64) string { return fmt.Sprintf("%d MiB", bytes>>20) }
