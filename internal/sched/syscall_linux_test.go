package sched

import (
	"errors"
	"runtime"
	"syscall"
	"testing"
	"time"
	"unsafe"
)

func TestOthersRunAndCollectDuringABlockingSyscall(t *testing.T) {
	setProcs(t, 1)
	var pipe [2]int
	if err := syscall.Pipe2(pipe[:], syscall.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(pipe[0])
	go func() {
		defer syscall.Close(pipe[1])
		runtime.GC()
		_, _ = syscall.Write(pipe[1], []byte("x")) // the read shows a failure
	}()
	var got [1]byte
	n, err := BlockingSyscall(syscall.SYS_READ, uintptr(pipe[0]), uintptr(unsafe.Pointer(&got)), 1, 0, 0)
	if n != 1 || got[0] != 'x' {
		t.Errorf("read %q, %v", got, err)
	}
}

// The monitor takes the P only from a call that it has seen twice, 20 µs apart at least. So
// an ordinary call that is over at once lets no other goroutine run.
func TestBlockingSyscallGivesUpItsPAtOnce(t *testing.T) {
	setProcs(t, 1)
	const calls = 200
	ran := 0
	for range calls {
		done := make(chan struct{})
		go close(done)
		if _, err := BlockingSyscall(syscall.SYS_CLOSE, ^uintptr(0), 0, 0, 0, 0); !errors.Is(err, syscall.EBADF) {
			t.Fatal(err)
		}
		select {
		case <-done:
			ran++
		default:
			<-done
		}
	}
	if ran < calls/2 {
		t.Errorf("another goroutine ran during %d of %d calls", ran, calls)
	}
}

func TestBlockingSyscallsAreBounded(t *testing.T) {
	for range cap(blockedThreads) {
		blockedThreads <- struct{}{}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = BlockingSyscall(syscall.SYS_GETPID, 0, 0, 0, 0, 0)
	}()
	select {
	case <-done:
		t.Error("a call took a thread beyond the bound")
	case <-time.After(10 * time.Millisecond):
	}
	for range cap(blockedThreads) {
		<-blockedThreads
	}
	<-done
}
