package prefork

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/worker"
)

// script drives a supervisor with a fake host and clock. Pids count from 1.
type script struct {
	*testing.T
	s        *supervisor
	now      time.Time
	started  []*fakeProcess
	actions  []string // since the last expect
	logged   []string
	startErr error
	waiting  map[int]bool // slots with queued connections
}

type fakeProcess struct {
	script *script
	id     int
}

func (p *fakeProcess) pid() int   { return p.id }
func (p *fakeProcess) terminate() { p.script.did("term %d", p.id) }
func (p *fakeProcess) kill()      { p.script.did("kill %d", p.id) }

func (x *script) start(slot int) (process, error) {
	if x.startErr != nil {
		return nil, x.startErr
	}
	p := &fakeProcess{x, len(x.started) + 1}
	x.started = append(x.started, p)
	x.did("start %d in slot %d", p.id, slot)
	return p, nil
}

func (x *script) lend(slot int, p process) error {
	x.did("lend slot %d to %d", slot, p.pid())
	return nil
}

func (x *script) queued(slot int) bool       { return x.waiting[slot] }
func (x *script) closeSockets()              { x.did("close") }
func (x *script) announce(pids []int)        { x.did("announce %v", pids) }
func (x *script) sweepOrphans(workers []int) { x.did("sweep but %v", workers) }

func (x *script) Printf(format string, args ...any) {
	x.logged = append(x.logged, fmt.Sprintf(format, args...))
}

func (x *script) did(format string, args ...any) {
	x.actions = append(x.actions, fmt.Sprintf(format, args...))
}

func newScript(t *testing.T, slots int) *script {
	x := &script{T: t, now: time.Unix(1e9, 0), waiting: map[int]bool{}}
	x.s = &supervisor{host: x, log: throttledLog{logger: x}, grace: 5 * time.Second, slots: make([]slot, slots)}
	return x
}

// servingScript begins with workers 1 to slots serving.
func servingScript(t *testing.T, slots int) *script {
	x := newScript(t, slots)
	x.send(nil)
	for pid := 1; pid <= slots; pid++ {
		x.ready(pid)
	}
	x.actions = nil
	return x
}

func (x *script) send(e event) { x.s.step(x.now, e) }
func (x *script) newest() int  { return len(x.started) }

func (x *script) say(pid int, kind worker.Kind, cause string) {
	x.send(said{x.started[pid-1], worker.Message{Kind: kind, Error: cause}})
}

func (x *script) ready(pid int) {
	x.say(pid, worker.Hello, "")
	x.say(pid, worker.Ready, "")
}

var errStatus = errors.New("exit status 2")

func (x *script) exit(pid int, err error) { x.send(exited{process: x.started[pid-1], err: err}) }

// pass moves the clock, and steps only when the supervisor asked for it.
func (x *script) pass(d time.Duration) {
	x.Helper()
	end := x.now.Add(d)
	for next := x.s.deadline(); !next.IsZero() && !next.After(end); next = x.s.deadline() {
		if !next.After(x.now) {
			x.Fatalf("a deadline %v in the past would spin the loop", x.now.Sub(next))
		}
		x.now = next
		x.send(nil)
	}
	x.now = end
}

// nextStart lets time pass until a worker starts, and returns how long that took.
func (x *script) nextStart() time.Duration {
	x.Helper()
	began := x.now
	for before := x.newest(); x.newest() == before; x.pass(x.s.deadline().Sub(x.now)) {
		if x.s.deadline().IsZero() {
			x.Fatal("no start is planned")
		}
	}
	return x.now.Sub(began)
}

func (x *script) expect(actions ...string) {
	x.Helper()
	if !slices.Equal(x.actions, actions) {
		x.Fatalf("the supervisor did %q, want %q", x.actions, actions)
	}
	x.actions = nil
}

func (x *script) expectEnd(want error) {
	x.Helper()
	if !x.s.done() || !errors.Is(x.s.err, want) {
		x.Fatalf("done = %v with %v, want an end with %v", x.s.done(), x.s.err, want)
	}
}

func TestAnnouncesOnceWhenAllServeAndThenSleeps(t *testing.T) {
	x := newScript(t, 2)
	x.send(nil)
	x.expect("start 1 in slot 0", "start 2 in slot 1")
	x.ready(2)
	x.say(1, worker.Hello, "")
	x.say(1, "from-a-later-release", "")
	x.expect()
	x.say(1, worker.Ready, "")
	x.expect("announce [1 2]")
	x.exit(1, errStatus)
	x.ready(3)
	x.expect("start 3 in slot 0")
	if deadline := x.s.deadline(); !deadline.IsZero() {
		t.Errorf("an idle master wakes up at %v", deadline)
	}
}

func TestRareCrashesNeverAddUp(t *testing.T) {
	x := servingScript(t, 4)
	victim := 3
	for range 1000 {
		x.pass(24 * time.Hour)
		x.exit(victim, errStatus)
		victim = x.newest()
		x.expect(fmt.Sprintf("start %d in slot 2", victim))
		x.ready(victim)
	}
	if want := "prefork: worker 2 (pid 3) ended: exit status 2; replacing it"; len(x.logged) != 1000 || x.logged[0] != want {
		t.Errorf("logged %d lines, first %q; want 1000, first %q", len(x.logged), x.logged[0], want)
	}
}

func TestCrashLoopBacksOffQuietlyAndNeverGivesUp(t *testing.T) {
	x := servingScript(t, 1)
	x.exit(1, errStatus)
	began := x.now
	var delays []time.Duration
	for range 300 {
		x.say(x.newest(), worker.Hello, "") // a queued request kills it before it is ready
		x.exit(x.newest(), errStatus)
		delays = append(delays, x.nextStart())
	}
	if !slices.IsSorted(delays) || delays[0] != firstCrashDelay || delays[299] != maxCrashDelay {
		t.Errorf("delays = %v", delays)
	}
	windows := int(x.now.Sub(began)/logWindow) + 1
	x.pass(logWindow)
	accounted := 0
	for _, line := range x.logged {
		n := 1
		_, _ = fmt.Sscanf(line, "prefork: %d more lines", &n)
		accounted += n
	}
	if len(x.logged) > windows*(logBurst+1) || accounted != 301 {
		t.Errorf("%d lines in %d windows account for %d of 301 crashes", len(x.logged), windows, accounted)
	}
}

func TestGivesUpWithTheCause(t *testing.T) {
	for name, fail := range map[string]func(x *script, pid int){
		"exit in start-up": func(x *script, pid int) { x.exit(pid, errStatus) },
		"exit before the first ready": func(x *script, pid int) {
			x.say(pid, worker.Hello, "")
			x.exit(pid, errStatus)
		},
		"Serve fails": func(x *script, pid int) {
			x.say(pid, worker.Hello, "")
			x.say(pid, worker.Draining, errStatus.Error())
			x.exit(pid, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := newScript(t, 1)
			x.send(nil)
			for _, want := range []time.Duration{100, 200, 400, 800} {
				fail(x, x.newest())
				if delay := x.nextStart(); delay != want*time.Millisecond {
					t.Fatalf("waited %v, want %d ms", delay, want)
				}
			}
			fail(x, x.newest())
			if !x.s.done() || !strings.Contains(fmt.Sprint(x.s.err), errStatus.Error()) {
				t.Errorf("done = %v with %v", x.s.done(), x.s.err)
			}
		})
	}
	t.Run("exec fails", func(t *testing.T) {
		x := newScript(t, 3)
		x.startErr = syscall.ENOENT
		x.send(nil)
		x.pass(2 * time.Second)
		x.expect("close")
		x.expectEnd(syscall.ENOENT)
	})
}

func TestKeepsTryingWhileAnyWorkerServes(t *testing.T) {
	x := servingScript(t, 2)
	x.exit(2, errStatus)
	var delay time.Duration
	for range 100 {
		x.exit(x.newest(), errStatus)
		delay = x.nextStart()
	}
	if x.s.stopping || delay != maxStartDelay {
		t.Errorf("stopping = %v, delay = %v", x.s.stopping, delay)
	}
}

func TestStopEscalatesOnceAfterTheGracePeriod(t *testing.T) {
	x := servingScript(t, 2)
	x.send(stopAsked{})
	x.expect("term 1", "term 2", "close")
	x.pass(time.Second)
	x.send(stopAsked{})
	x.say(2, worker.Draining, "")
	x.exit(1, nil)
	x.pass(4*time.Second - 1)
	x.expect()
	x.pass(1)
	x.expect("kill 2")
	x.pass(time.Hour)
	x.expect()
	if x.s.done() {
		t.Fatal("done before the last worker was reaped")
	}
	x.exit(2, errStatus)
	x.expectEnd(nil)
}

func TestStopDoesNotWaitForABackOff(t *testing.T) {
	x := newScript(t, 1)
	x.send(nil)
	x.exit(1, errStatus)
	x.send(stopAsked{})
	x.expect("start 1 in slot 0", "close")
	x.expectEnd(nil)
}

func TestStopLetsReplacementsServeWhatIsQueued(t *testing.T) {
	x := servingScript(t, 3)
	x.exit(1, errStatus)
	x.exit(2, errStatus)
	x.exit(3, errStatus)
	x.exit(6, errStatus)
	x.expect("start 4 in slot 0", "start 5 in slot 1", "start 6 in slot 2")
	x.waiting[1], x.waiting[2] = true, true
	x.send(stopAsked{})
	x.expect("term 4", "start 7 in slot 2", "close")
	x.exit(4, nil)
	x.pass(time.Second)
	x.ready(5)
	x.expect("term 5")
	x.pass(4 * time.Second)
	x.expect("kill 5", "kill 7")
}

func TestWorkerThatDrainsAloneIsReplacedAtOnce(t *testing.T) {
	x := servingScript(t, 2)
	x.say(1, worker.Draining, "")
	x.expect("start 3 in slot 0")
	x.ready(3)
	x.pass(5 * time.Second)
	x.exit(1, errStatus)
	x.expect("kill 1")
}

func TestSocketWithoutAWorkerIsLent(t *testing.T) {
	x := servingScript(t, 3)
	x.s.ownSockets = true
	x.exit(1, errStatus)
	x.ready(4)
	x.pass(time.Hour)
	x.expect("start 4 in slot 0")

	x.exit(4, errStatus)
	x.pass(time.Hour)
	x.expect("start 5 in slot 0", "lend slot 0 to 2")
	x.exit(2, errStatus)
	x.ready(6)
	x.pass(lendDelay)
	x.expect("start 6 in slot 1", "lend slot 0 to 6")
}

func TestHookErrorStopsTheWorkers(t *testing.T) {
	x := servingScript(t, 1)
	x.send(hookEnded{errStatus})
	x.expect("term 1", "close")
	x.exit(1, nil)
	x.expectEnd(errStatus)
}

func TestOrphansAreSweptTogether(t *testing.T) {
	x := servingScript(t, 2)
	x.send(childSignal{})
	x.pass(sweepDelay / 2)
	x.send(childSignal{})
	x.pass(time.Hour)
	x.expect("sweep but [1 2]")
}

func TestAnyOrderOfEventsEndsWithinTheGracePeriod(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		x := newScript(t, 1+random.IntN(3))
		x.s.ownSockets = random.IntN(2) == 0
		x.send(nil)
		for i := 0; i < 80 && !x.s.done(); i++ {
			x.waiting[random.IntN(3)] = random.IntN(2) == 0
			switch roll := random.IntN(100); {
			case roll == 0:
				x.send(stopAsked{})
			case roll < 25 || len(x.s.children) == 0:
				x.pass(time.Duration(random.IntN(2000)) * time.Millisecond)
			case roll < 45:
				x.exit(x.s.children[random.IntN(len(x.s.children))].pid(), errStatus)
			default:
				kind := []worker.Kind{worker.Hello, worker.Ready, worker.Draining}[random.IntN(3)]
				x.say(x.s.children[random.IntN(len(x.s.children))].pid(), kind, []string{"", "cause"}[random.IntN(2)])
			}
			for i, slot := range x.s.slots {
				if !x.s.stopping && slot.worker == nil && !slot.startAt.After(x.now) {
					t.Fatalf("seed %d: slot %d is empty with no start planned", seed, i)
				}
			}
		}
		x.send(stopAsked{})
		x.pass(x.s.grace)
		for _, pid := range pids(x.s.children) {
			if !slices.Contains(x.actions, fmt.Sprint("kill ", pid)) {
				t.Fatalf("seed %d: worker %d outlived the grace period: %q", seed, pid, x.actions)
			}
			x.exit(pid, errStatus)
		}
		if after := x.actions[slices.Index(x.actions, "close"):]; !x.s.done() || strings.Contains(fmt.Sprint(after), "start") {
			t.Fatalf("seed %d: done = %v after %q", seed, x.s.done(), after)
		}
	}
}
