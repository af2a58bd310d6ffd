package table

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/internal/sched"
)

const steppedSize = 512 << 10

var filler = bytes.Repeat([]byte("0123456789"), 1000)

// script takes a full table through each kind of transaction. Its values are short
// of the size at which a copy takes a step for each byte.
var script = []func(*Table) error{
	func(t *Table) error { return set(t, scriptKeys[0], filler[:200], WriteOptions{TTL: time.Hour}) },
	func(t *Table) error { _, _, err := t.Add(ctx, scriptKeys[1], 1<<40, 0); return err },
	func(t *Table) error { _, _, err := t.Add(ctx, scriptKeys[1], -1<<33, 0); return err },
	func(t *Table) error {
		return set(t, scriptKeys[2], filler[:1500], WriteOptions{Evictable: true, TTL: time.Minute})
	},
	func(t *Table) error { return set(t, scriptKeys[3], filler[1:1900], WriteOptions{When: IfAbsent}) },
	func(t *Table) error {
		return set(t, scriptKeys[3], filler[:9], WriteOptions{When: IfEqual, Old: filler[1:1900]})
	},
	func(t *Table) error { return remove(t, scriptKeys[4]) },
}

var scriptKeys = [][]byte{keyOf(0), keyOf(1), keyOf(2), keyOf(3), keyOf(4)}

func init() {
	roles["stepped"] = runScript
	if os.Getenv(roleVariable) == "stepped" {
		runtime.LockOSThread() // only the first thread is traced
	}
}

// runScript tells its tracer of each boundary between operations with a signal.
func runScript(table *Table, _ func()) (err error) {
	stopClock(table)
	sched.Pin() // otherwise most of the steps would be the scheduler's
	boundary := func() error { return unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGUSR1) }
	for _, operation := range script {
		err = errors.Join(err, boundary(), operation(table))
	}
	return errors.Join(err, boundary())
}

// The test single-steps a process. Whenever an instruction changes the table, a copy
// stands for what a SIGKILL there would leave, and must recover to the state before
// the operation or the state after it.
func TestDeathAtEveryInstruction(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector multiplies the instructions")
	}
	start := fullTable(t)
	file := fileWith(t, start.memory)
	copyFile := fileWith(t, start.memory)
	live := mapFile(int(file.Fd()))
	copied := mapFile(int(copyFile.Fd()))
	states := []string{scriptState(t, start)}
	for _, operation := range script {
		check(t, operation(start))
		states = append(states, scriptState(t, start))
	}
	if stats := start.Stats(); stats.Evictions == 0 {
		t.Fatalf("the script evicts nothing: %+v", stats)
	}

	step := trace(t, file)
	last := bytes.Clone(live)
	steps := 0
	deaths := 0
	for op := 0; op < len(script); steps++ {
		if step() {
			op++
		}
		if bytes.Equal(live, last) {
			continue
		}
		copy(last, live)
		copy(copied, live)
		survivor, err := Open(copied, int(copyFile.Fd()))
		check(t, err)
		stopClock(survivor)
		if err := audit(survivor); err != nil {
			t.Fatalf("operation %d: %v", op, err)
		}
		if state := scriptState(t, survivor); state != states[op] && state != states[op+1] {
			t.Fatalf("operation %d is half done", op)
		}
		deaths++
	}
	t.Logf("%d instructions, %d states", steps, deaths)
	if deaths < 500 {
		t.Errorf("only %d states were seen", deaths)
	}
}

// fullTable has next to no free block, and entries that are expired, read and unread.
func fullTable(t *testing.T) *Table {
	table := newTable(t, steppedSize)
	table.secret = [2]uint64{1, 2}
	table.header.secret = [2]uint64{1, 2}
	now := stopClock(table)
	*now--
	check(t, set(table, keyOf(0), filler[:300], WriteOptions{}))
	check(t, set(table, keyOf(1), []byte("7"), WriteOptions{}))
	check(t, set(table, keyOf(4), filler, WriteOptions{}))
	for i := range 12 {
		check(t, set(table, keyOf(100+i), filler[:500], WriteOptions{TTL: time.Duration(i / 10), Evictable: true}))
	}
	has(t, table, keyOf(100))
	for i := 200; table.poolFree() > 0; i++ {
		check(t, set(table, keyOf(i), nil, WriteOptions{}))
	}
	*now++
	return table
}

func scriptState(t *testing.T, table *Table) string {
	var state []byte
	for _, key := range scriptKeys {
		var err error
		state, _, err = table.Get(ctx, append(state, '|'), key)
		check(t, err)
	}
	return string(state)
}

// trace starts the script, and returns a function that runs one instruction of it
// and reports whether that reached a boundary.
func trace(t *testing.T, file *os.File) (step func() bool) {
	runtime.LockOSThread() // ptrace answers only to the thread that began it
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"=stepped", "GODEBUG=asyncpreemptoff=1")
	cmd.ExtraFiles = []*os.File{file}
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &unix.SysProcAttr{Ptrace: true}
	_, err := cmd.StdinPipe()
	check(t, err)
	err = cmd.Start()
	if errors.Is(err, unix.EPERM) {
		t.Skip("ptrace is not allowed here")
	}
	check(t, err)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})

	pid := cmd.Process.Pid
	atBoundary := func() bool {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, 0, nil)
		if err != nil || !status.Stopped() {
			t.Fatalf("the script has ended: %v, status %#x", err, status)
		}
		return status.StopSignal() == unix.SIGUSR1
	}
	for !atBoundary() {
		check(t, unix.PtraceCont(pid, 0))
	}
	return func() bool {
		check(t, unix.PtraceSingleStep(pid))
		return atBoundary()
	}
}
