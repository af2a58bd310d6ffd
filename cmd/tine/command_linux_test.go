package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tinehttp/tine/internal/admin"
)

func TestCommandLine(t *testing.T) {
	m := newMachine(t)
	m.tine("-h").expect(0, "tine reload [MASTER]")
	m.tine("help", "help").expect(0, "tine reload [MASTER]")
	m.tine("-h", "-h").expect(0, "tine reload [MASTER]")
	m.tine("help", "profile").expect(0, "-duration")
	m.tine("status", "123", "--help").expect(0, "-json")
	m.tine("--version").expect(0, "tine ", " linux/")
	m.tine().expect(2, "name a command")
	m.tine("stats").expect(2, `"stats" is not a command`, "tine status")
	m.tine("stop", "-now").expect(2, "-now", "tine stop -h")
	m.tine("stop", "1", "--", "-2").expect(2, `"-2" is one argument too many`)
	m.tine("stop", "").expect(2, "MASTER is empty")
	m.tine("profile", "-duration", "2h").expect(2, "at most 1h")
	m.tine("status").expect(1, "no program that uses prefork is running", m.runDir)
}

func totals(s *admin.Status) (connections int, requests uint64) {
	for _, w := range s.Workers {
		connections += *w.Connections
		requests += *w.Requests
	}
	return connections, requests
}

func TestStatus(t *testing.T) {
	for _, kind := range []string{"tine", "net/http"} {
		t.Run(kind, func(t *testing.T) {
			m := newMachine(t)
			app := m.app(kind)
			app.request(3)
			app.request(4)
			s := m.status()
			if connections, requests := totals(&s); connections != 2 || requests != 7 || fmt.Sprint(s.PID) != app.pid() || len(s.Workers) != 2 {
				t.Fatalf("%d connections and %d requests in %+v", connections, requests, s)
			}
			table := m.tine("status").expect(0, app.addr, "master "+app.pid()+": serving")
			for slot, w := range s.Workers {
				row := regexp.MustCompile(fmt.Sprintf(`(?m)^%d +%d +serving +\d+s +%d +%d +[1-9][\d.]+MiB$`, slot, w.PID, *w.Connections, *w.Requests))
				if !row.MatchString(table) || w.Age <= 0 || w.Age > s.Age {
					t.Errorf("%+v is not in\n%s", w, table)
				}
				check(syscall.Kill(w.PID, syscall.SIGKILL))
			}

			// Replacements take over their seats, and not their figures.
			m.awaitStatus("the replacements", func(s *admin.Status) bool { return s.Crashes == 2 && serves(s) })
			app.request(1)
			if connections, requests := totals(new(m.status())); connections != 1 || requests != 1 {
				t.Errorf("the replacements have %d connections and %d requests", connections, requests)
			}
		})
	}
}

func serves(s *admin.Status) bool {
	return len(s.Workers) == 2 && s.Workers[0].State == admin.Serving && s.Workers[1].State == admin.Serving
}

func TestReload(t *testing.T) {
	m := newMachine(t)
	app := m.app("tine")
	finish := app.hold()
	first := m.status().Workers

	m.write("broken", "")
	m.tine("reload").expect(1, "the old workers stay", "no server: pass one to New")
	m.awaitStatus("the old workers alone", func(s *admin.Status) bool { return serves(s) && s.Workers[0].PID == first[0].PID })

	check(os.Remove(m.path("broken")))
	m.tine("reload").expect(0, "reloaded master "+app.pid())
	table := m.tine("status").expect(0, "reloads 1", "draining")
	if strings.Count(table, " serving ") != 2 || regexp.MustCompile(fmt.Sprintf(`(%d|%d) +serving`, first[0].PID, first[1].PID)).MatchString(table) {
		t.Errorf("after the reload:\n%s", table)
	}
	finish()
}

// Each reload must get the release that was in place when it was asked for.
func TestReloadDuringAnother(t *testing.T) {
	m := newMachine(t)
	app := m.app("tine")
	m.write("gate", "")
	good := m.tine("reload")
	app.awaitLog("at the gate", 2)
	m.write("broken", "")
	bad := m.tine("reload")
	m.tine("reload", "-timeout", "20ms").expect(1, "gave up waiting after 20ms", "the reload goes on")
	m.tine("status").expect(0, ": reloading", "starting")
	check(os.Remove(m.path("gate")))
	good.expect(0, "reloaded")
	bad.expect(1, "the old workers stay")
}

func TestStopEndsAReload(t *testing.T) {
	m := newMachine(t)
	app := m.app("tine")
	m.write("gate", "")
	reload := m.tine("reload")
	app.awaitLog("at the gate", 2)
	m.tine("stop").expect(0, "stopped")
	reload.expect(1, "the master is not running")
}

func TestReloadFailsWithItsMaster(t *testing.T) {
	m := newMachine(t)
	app := m.app("tine")
	m.write("gate", "")
	reload := m.tine("reload")
	app.awaitLog("at the gate", 2)
	app.kill()
	reload.expect(1, "the master ended before it answered")
	m.tine("status").expect(1, "no program")
	if len(m.sockets()) > 0 {
		t.Errorf("%v is left", m.sockets())
	}
}

func TestStopWaitsForRequestsAndNotForSilentClients(t *testing.T) {
	m := newMachine(t)
	app := m.app("tine")
	defer must(net.Dial("unix", m.sockets()[0])).Close()
	finish := app.hold()
	stop := m.tine("stop")
	m.awaitStatus("the stop", func(s *admin.Status) bool { return s.State == "stopping" && len(s.Workers) == 1 })
	if !stop.running() {
		t.Error("stop returned while a request was open")
	}
	finish()
	stop.expect(0, "stopped master "+app.pid())
	if len(m.sockets()) > 0 {
		t.Errorf("%v is left", m.sockets())
	}
	app.expect(0)
}

func TestChoosingAmongMasters(t *testing.T) {
	m := newMachine(t)
	a := m.app("tine")
	b := m.app("tine")
	m.tine("stop").expect(1, "several masters", "the pid or an address", a.pid(), a.addr, b.pid(), b.addr)
	m.tine("stop", ":1").expect(1, "no master has the pid or the address :1", a.addr)
	m.tine("stop", fmt.Sprint(m.status(a.pid()).Workers[0].PID)).expect(1, "no master has")
	if got := fmt.Sprint(m.status(b.addr).PID); got != b.pid() {
		t.Errorf("%s led to %s", b.addr, got)
	}
	m.tine("stop", a.pid()).expect(0)
	m.tine("status").expect(0, b.addr)
}

func TestServiceRunsWithoutASocket(t *testing.T) {
	m := newMachine(t)
	m.write("run", "a file, where no directory can be made")
	app := m.app("tine")
	app.awaitLog("the tine command cannot reach this master", 1)
	app.request(1)
}

func TestProfile(t *testing.T) {
	m := newMachine(t)
	m.app("tine")
	workers := m.status().Workers
	expectProfile := func(packed, text string) {
		t.Helper()
		if profile := must(io.ReadAll(must(gzip.NewReader(strings.NewReader(packed))))); !strings.Contains(string(profile), text) {
			t.Errorf("no %q in the profile", text)
		}
	}
	name := fmt.Sprintf("heap-%d.pprof", workers[1].PID)
	m.tine("profile", "-type", "heap", "-slot", "1").expect(0, name)
	expectProfile(string(must(os.ReadFile(m.path(name)))), "inuse_space")
	expectProfile(m.tine("profile", "-type=goroutine", "-o=-").expect(0), "prefork.(*workerRun).waitForEnd")
	m.tine("profile", "-type", "disk").expect(1, `no profile named "disk"`)
	m.tine("profile", "-slot", "2").expect(1, "no such worker", fmt.Sprint(workers[0].PID))

	// One of two is refused, and the other frees the profiler by leaving.
	pid := fmt.Sprint("-pid=", workers[1].PID)
	refused := m.tine("profile", pid, "-duration=1h")
	running := m.tine("profile", pid, "-duration=1h")
	m.await("a refusal", func() bool { return !refused.running() || !running.running() })
	if refused.running() {
		refused, running = running, refused
	}
	refused.expect(1, "already in use")
	running.kill()
	m.await("a CPU profile", func() bool {
		p := m.tine("profile", pid, "-duration=20ms", "-o", "cpu")
		<-p.ended
		return p.cmd.ProcessState.Success()
	})
	expectProfile(string(must(os.ReadFile(m.path("cpu")))), "nanoseconds")
}
