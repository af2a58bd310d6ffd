package prefork

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestLimitsWaitForADebugger(t *testing.T) {
	for name, limit := range map[string]func(*script){
		"start":     func(x *script) { x.s.startTimeout = time.Minute; x.send(nil) },
		"heartbeat": func(x *script) { x.s.heartbeat = time.Minute; x.send(nil); x.ready(1) },
	} {
		t.Run(name, func(t *testing.T) {
			x := newScript(t, 1)
			limit(x)
			x.actions = nil
			x.started[0].debugged = true
			x.pass(time.Hour - 1)
			x.started[0].debugged = false
			x.pass(time.Minute)
			x.expect()
			x.pass(1)
			if len(x.actions) == 0 || x.actions[0] != "dump 1" {
				t.Errorf("once the debugger had left, the supervisor did %q", x.actions)
			}
		})
	}
}

func TestWorkerUnderADebuggerStays(t *testing.T) {
	t.Parallel()
	for _, producer := range []string{"", "launcher"} {
		t.Run("producer="+producer, func(t *testing.T) {
			t.Parallel()
			a := serve(t, "-workers=1", "-heartbeat=2s", "-producer="+producer)
			pid := must(strconv.Atoi(a.get("/pid")))
			runtime.LockOSThread() // the tracer is a thread, and its end detaches it
			if err := unix.PtraceSeize(pid); err != nil {
				t.Skip("ptrace: ", err)
			}
			// A signal to the traced thread would stop only that one.
			for _, task := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))) {
				if thread := must(strconv.Atoi(task.Name())); thread != pid {
					_ = unix.Tgkill(pid, thread, syscall.SIGSTOP) // fails if it has ended
				}
			}
			a.awaitLog("is under a debugger", 1)
			must(unix.Wait4(pid, nil, unix.WALL, nil))
			if err := unix.PtraceDetach(pid); err != nil {
				t.Fatal(err)
			}
			a.signal(pid, syscall.SIGCONT)
			a.expect("/pid", strconv.Itoa(pid))
		})
	}
}
