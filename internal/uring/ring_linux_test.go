package uring

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func open(t *testing.T) *Ring {
	r, err := Open()
	for _, absent := range []error{errFiltered, unix.ENOSYS, unix.EPERM, unix.EINVAL} {
		if errors.Is(err, absent) {
			t.Skip(err)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// socketPair returns sockets that would block, to show that no operation does.
func socketPair(t *testing.T) (near, far int32) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		unix.Close(fds[0])
		unix.Close(fds[1])
	})
	return int32(fds[0]), int32(fds[1])
}

func TestStructsHaveTheKernelsSizes(t *testing.T) {
	got := [...]uintptr{unsafe.Sizeof(params{}), unsafe.Sizeof(submission{}), unsafe.Sizeof(completion{})}
	if want := [...]uintptr{120, 64, 16}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachOperationHasItsOwnSocket(t *testing.T) {
	r := open(t)
	var near, far [Size]int32
	for i := range Size {
		near[i], far[i] = socketPair(t)
	}
	for round := range 3 * Size { // calls of each size begin all over the ring
		count := 1 + round%Size
		var writes, reads []Op
		for i := range count {
			writes = append(writes, Op{FD: near[i], Buf: fmt.Append(nil, round, i)})
			reads = append(reads, Op{FD: far[i], Buf: make([]byte, 64)})
		}
		if sent, received := r.Send(writes), r.Receive(reads); sent != count || received != count {
			t.Fatalf("made %d writes and %d reads, want %d", sent, received, count)
		}
		for i, read := range reads {
			if want := fmt.Sprint(round, i); string(read.Buf[:read.N]) != want || writes[i].N != len(want) {
				t.Fatalf("wrote %d bytes of %q, and read %q", writes[i].N, want, read.Buf[:read.N])
			}
		}
	}
}

func TestNoOperationWaitsOrHoldsUpTheNext(t *testing.T) {
	r := open(t)
	silent, _ := socketPair(t)
	ended, peer := socketPair(t)
	if err := unix.Shutdown(int(peer), unix.SHUT_RDWR); err != nil {
		t.Fatal(err)
	}
	big := make([]byte, 16<<20)

	reads := []Op{{FD: -1, Buf: big}, {FD: silent, Buf: big}, {FD: ended, Buf: big, N: 1, Errno: 1}}
	r.Receive(reads)
	for i, want := range []unix.Errno{unix.EBADF, unix.EAGAIN, 0} {
		if reads[i].N != 0 || reads[i].Errno != want {
			t.Errorf("read %d: %d bytes and error %d, want none and %d", i, reads[i].N, reads[i].Errno, want)
		}
	}

	writes := []Op{{FD: ended, Buf: big}, {FD: silent, Buf: big}, {FD: silent, Buf: big}}
	r.Send(writes)
	for i, want := range []unix.Errno{unix.EPIPE, 0, unix.EAGAIN} {
		if (writes[i].N > 0) != (want == 0) || writes[i].N == len(big) || writes[i].Errno != want {
			t.Errorf("write %d: %d bytes and error %d, want error %d", i, writes[i].N, writes[i].Errno, want)
		}
	}
}

func TestRefusedOperationsAreNotMadeLater(t *testing.T) {
	r := open(t)
	near, far := socketPair(t)
	fd := r.fd
	r.fd = -1
	made := r.Send([]Op{{FD: near, Buf: []byte("refused")}})
	r.fd = fd
	r.Send([]Op{{FD: near, Buf: []byte("made")}})
	read := []Op{{FD: far, Buf: make([]byte, 64)}}
	r.Receive(read)
	if got := read[0].Buf[:read[0].N]; made != 0 || string(got) != "made" {
		t.Errorf("the refused call made %d operations, and the peer got %q", made, got)
	}
}

func TestOpenSurvivesAFilterThatKills(t *testing.T) {
	const child = "TEST_UNDER_FILTER"
	if os.Getenv(child) == "" {
		command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), child+"=1")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	runtime.LockOSThread() // the filter is this thread's
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_IO_URING_SETUP, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(filter))); errno != 0 {
		t.Skip(errno)
	}
	if _, err := Open(); !errors.Is(err, errFiltered) {
		t.Errorf("got %v, want %v", err, errFiltered)
	}
}
