//go:build unix

package worker

import (
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func pair(t *testing.T) (master, worker *Conn) {
	t.Helper()
	master, fd, err := Pair()
	if err == nil {
		worker, err = newConn(fd)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { master.Close(); worker.Close() })
	return master, worker
}

// Running masters speak these lines, so every later release has to read them.
func TestVersion1OnTheWire(t *testing.T) {
	for wire, want := range map[string]Message{
		`{"kind":"tine-assign","version":1,"slot":2,"workers":4,"grace":5000000000,"restore":["GOMAXPROCS=8"]}`: {
			Kind: Assign, Version: 1, Slot: 2, Workers: 4, Grace: 5 * time.Second, Restore: []string{"GOMAXPROCS=8"},
		},
		`{"kind":"tine-assign","seat":3,"procs":2,"memory":9,"pin":true,"beat":7,"addresses":[{"network":"tcp","addr":":80","socket":1,"shared":true,"certificate":2}]}`: {
			Kind: Assign, WorkerID: 3, Procs: 2, Memory: 9, Pin: true, Heartbeat: 7,
			Addresses: []Address{{Network: "tcp", Addr: ":80", Socket: 1, Shared: true, Certificate: 2}},
		},
		`{"kind":"retire","grace":8}`:                       {Kind: Retire, Grace: 8},
		`{"kind":"answer","id":4,"error":"no"}`:             {Kind: Answer, ID: 4, Error: "no"},
		`{"kind":"want-region","id":4,"name":"n","size":8}`: {Kind: WantRegion, ID: 4, Name: "n", Size: 8},
		`{"kind":"want-reload"}`:                            {Kind: WantReload},
		`{"kind":"want-stop"}`:                              {Kind: WantStop},
		`{"kind":"alive"}`:                                  {Kind: Alive},
		`{"kind":"unfit","error":"why"}`:                    {Kind: StartFailed, Error: "why"},
		`{"kind":"adopt","address":1}`:                      {Kind: Adopt, Address: 1},
		`{"kind":"adopt","files":1}`:                        {Kind: Adopt}, // its descriptor was lost
		`{"kind":"hello","version":1}`:                      {Kind: Hello, Version: 1},
		`{"kind":"ready","from-a-later-release":1}`:         {Kind: Ready},
		`{"kind":"draining","error":"two\nlines"}`:          {Kind: Draining, Error: "two\nlines"},
	} {
		from, to := pair(t)
		if _, err := io.WriteString(from.socket, wire+"\n"); err != nil {
			t.Fatal(err)
		}
		from.Close()
		if got, err := to.Receive(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s = %+v, %v", wire, got, err)
		}
		if _, err := to.Receive(); !errors.Is(err, io.EOF) {
			t.Errorf("after the last message: %v", err)
		}
	}
}

func TestDescriptorsStayWithTheirMessage(t *testing.T) {
	from, to := pair(t)
	sent := []Message{{Kind: Hello}, {Kind: Adopt, Files: []int{2, 2}}, {Kind: Ready}, {Kind: Adopt, Files: []int{2}}}
	for _, m := range sent {
		if err := from.Send(m); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range sent {
		got, err := to.Receive()
		if err != nil || got.Kind != want.Kind || len(got.Files) != len(want.Files) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
		for _, fd := range got.Files {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC == 0 {
				t.Errorf("descriptor flags %#x, %v", flags, err)
			}
		}
		CloseFiles(got.Files)
	}
}

func TestMessageSizeIsBounded(t *testing.T) {
	for size, want := range map[int]error{maxErrorBytes: nil, 2 * maxErrorBytes: errTooLarge} {
		from, to := pair(t)
		go func() { _ = from.Send(Message{Kind: Draining, Error: strings.Repeat("\x00", size)}) }()
		if _, err := to.Receive(); !errors.Is(err, want) {
			t.Errorf("%d bytes: %v, want %v", size, err, want)
		}
	}
}

func TestForeignDescriptorIsLeftAlone(t *testing.T) {
	other, fd, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	defer unix.Close(fd)
	if isControlSocket(fd) || isControlSocket(int(os.Stdin.Fd())) {
		t.Error("took a silent descriptor for a control socket")
	}
	const text = "the greeting of some other protocol"
	if _, err := io.WriteString(other.socket, text); err != nil {
		t.Fatal(err)
	}
	if isControlSocket(fd) {
		t.Error("took a foreign socket for a control socket")
	}
	if n, err := unix.Read(fd, make([]byte, 100)); n != len(text) {
		t.Errorf("%d bytes are left, %v", n, err)
	}
}
