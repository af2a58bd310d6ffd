//go:build unix

package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/sched"
	"golang.org/x/sys/unix"
)

const roleVariable = "TINE_TEST_TABLE_ROLE"

// A role runs in a process of its own, on the table in descriptor 3. It calls ready
// once, and returns only if something is wrong.
var roles = map[string]func(table *Table, ready func()) error{
	"holder":   holdLocks,
	"victim":   workUntilKilled,
	"reader":   readUntilKilled,
	"auditor":  auditUntilKilled,
	"copier":   copyUntilKilled,
	"released": countAsReleased,
}

func TestMain(m *testing.M) {
	role := roles[os.Getenv(roleVariable)]
	if role == nil {
		os.Exit(m.Run())
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test is gone
		os.Exit(1)
	}()
	table, err := Open(mapFile(3), 3)
	if err == nil {
		err = role(table, func() { fmt.Println() })
	}
	fmt.Fprintln(os.Stderr, os.Getenv(roleVariable)+":", err)
	os.Exit(1)
}

func mapFile(fd int) []byte {
	var stat unix.Stat_t
	statErr := unix.Fstat(fd, &stat)
	memory, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err := errors.Join(statErr, err); err != nil {
		panic(err)
	}
	return memory
}

func fileWith(t *testing.T, content []byte) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "memory"))
	check(t, err)
	t.Cleanup(func() { file.Close() })
	_, err = file.Write(content)
	check(t, err)
	return file
}

func openFile(t *testing.T, file *os.File) *Table {
	t.Helper()
	table, err := Open(mapFile(int(file.Fd())), int(file.Fd()))
	check(t, err)
	return table
}

type child struct {
	*exec.Cmd
	output io.Reader
}

func spawn(role string, files []*os.File, args ...string) child {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GOMAXPROCS=1")
	cmd.ExtraFiles = files
	cmd.Stderr = os.Stderr
	_, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		panic(err)
	}
	return child{cmd, output}
}

// awaitReady also returns if the child ends, which kill reports.
func (c child) awaitReady() { _, _ = c.output.Read(make([]byte, 1)) }

func (c child) kill() error {
	_ = c.Process.Kill()
	err := c.Wait()
	if c.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		return fmt.Errorf("a child ended by itself: %w", err)
	}
	return nil
}

// holdLocks stops halfway through removing key 0, with its shard and the pool locked.
func holdLocks(table *Table, ready func()) error {
	w := table.waiter(ctx)
	s, hash, err := table.lockShard(&w, keyOf(0))
	if err != nil {
		return err
	}
	sched.Unpin()
	if !s.tryAcquirePool() {
		return errContended
	}
	var m match
	s.find(&m, hash, keyOf(0))
	s.remove(m.block)
	ready()
	time.Sleep(time.Minute)
	return errors.New("nobody killed it")
}

func TestAStoppedHolderIsAwaitedAndADeadOneUndone(t *testing.T) {
	file := fileWith(t, make([]byte, 1<<20))
	table := openFile(t, file)
	check(t, set(table, keyOf(0), []byte("kept"), WriteOptions{}))
	held, _ := table.locate(keyOf(0))
	var elsewhere []byte
	for i := 1; elsewhere == nil; i++ {
		if s, _ := table.locate(keyOf(i)); s != held {
			elsewhere = keyOf(i)
		}
	}
	holder := spawn("holder", []*os.File{file})
	holder.awaitReady()
	check(t, holder.Process.Signal(syscall.SIGSTOP))

	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	if _, _, err := table.Get(brief, nil, keyOf(0)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with a deadline: %v", err)
	}
	table.maxWait = 20 * time.Millisecond
	if _, _, err := table.Get(ctx, nil, keyOf(0)); !errors.Is(err, ErrBusy) {
		t.Errorf("waiting for the shard: %v", err)
	}
	if err := set(table, elsewhere, nil, WriteOptions{}); !errors.Is(err, ErrBusy) {
		t.Errorf("waiting for the pool: %v", err)
	}
	has(t, table, elsewhere) // other shards can be read meanwhile

	check(t, holder.kill())
	check(t, set(table, elsewhere, nil, WriteOptions{}))
	if n := atomic.LoadUint64(&held.takeovers); n != 1 {
		t.Errorf("%d takeovers by the pool's waiter", n)
	}
	if value, _, err := table.Get(ctx, nil, keyOf(0)); string(value) != "kept" || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
	check(t, audit(table))
}

func TestTheClockIsTheSystems(t *testing.T) {
	const slack = int64(20 * time.Microsecond)
	before := systemClock()
	ours := now()
	after := systemClock()
	if ours < before-slack || ours > after+slack {
		t.Errorf("%d is not between %d and %d", ours, before, after)
	}
}
