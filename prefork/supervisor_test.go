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
	x.waiting[1] = true
	x.waiting[2] = true
	x.send(stopAsked{})
	x.expect("start 7 in slot 2", "term 4", "close")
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
	x.expect("retire 1 in 1h0m0s", "start 3 in slot 0")
	x.ready(3)
	x.pass(time.Hour)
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
	x.send(hookFailed{errStatus})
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
		x.s.mayLackProtocol = random.IntN(4) == 0
		x.s.heartbeat = 8 * time.Second
		x.s.startTimeout = 6 * time.Second
		x.s.maxOld = 1 + random.IntN(2)
		x.s.maxCrashes = 10 * random.IntN(2)
		var reloads []*error
		x.send(nil)
		for i := 0; i < 200 && !x.s.done(); i++ {
			x.waiting[random.IntN(3)] = random.IntN(2) == 0
			switch roll := random.IntN(100); {
			case roll == 0:
				x.send(stopAsked{})
			case roll < 8:
				reloads = append(reloads, x.reload())
			case roll < 25 || len(x.s.children) == 0:
				x.pass(time.Duration(random.IntN(2000)) * time.Millisecond)
			case roll < 35:
				x.exit(x.s.children[random.IntN(len(x.s.children))].pid(), errStatus)
			default:
				kind := []worker.Kind{worker.Hello, worker.Ready, worker.Ready, worker.Ready, worker.Alive, worker.Draining}[random.IntN(6)]
				x.say(x.s.children[random.IntN(len(x.s.children))].pid(), kind, []string{"", "cause"}[random.IntN(2)])
			}
			for i, slot := range x.s.current.slots {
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
		if slices.ContainsFunc(reloads, func(result *error) bool { return errors.Is(*result, errPending) }) {
			t.Fatalf("seed %d: a reload got no answer", seed)
		}
		for _, r := range x.releases {
			if r.closed == (r == x.s.current.release) {
				t.Fatalf("seed %d: only the last release in service should be open", seed)
			}
		}
		if after := x.actions[slices.Index(x.actions, "close"):]; !x.s.done() || strings.Contains(fmt.Sprint(after), "start") {
			t.Fatalf("seed %d: done = %v after %q", seed, x.s.done(), after)
		}
	}
}

func TestHooksRunForSpawnsAndRecoveries(t *testing.T) {
	x := servingScript(t, 2)
	x.exit(2, errStatus)
	x.ready(3)
	x.reload()
	x.expectList(x.hooks, "spawn 1", "spawn 2", "spawn 3", "recover 2 3", "spawn 4", "spawn 5")
}

func TestRecoverThresholdResetsAfterTheCrashWindow(t *testing.T) {
	x := servingScript(t, 1)
	x.s.maxCrashes = 2
	crashAfter := func(d time.Duration) {
		x.pass(d)
		x.ready(x.newest())
		x.exit(x.newest(), errStatus)
	}
	for range 10 {
		crashAfter(crashWindow)
		crashAfter(crashWindow - 1)
	}
	x.pass(time.Second)
	x.say(x.newest(), worker.Draining, "") // an operator's SIGTERM is no crash
	x.exit(21, nil)
	if x.s.stopping || x.crashes != 20 {
		t.Fatalf("stopping = %v after %d crashes", x.s.stopping, x.crashes)
	}
	crashAfter(time.Second)
	x.expectEnd(ErrOverRecovery)
	x.expectEnd(errStatus)
}

func TestFailedStartsCountTowardsTheThreshold(t *testing.T) {
	x := newScript(t, 2)
	x.s.maxCrashes = 1
	x.send(nil)
	x.exit(1, nil)
	x.exit(2, nil)
	x.expectEnd(ErrOverRecovery)
}

func TestRecoverIntervalRunsForEachWorkerAlone(t *testing.T) {
	x := servingScript(t, 3)
	x.s.recoverInterval = time.Minute
	x.exit(1, errStatus)
	x.pass(time.Second)
	x.exit(2, errStatus)
	if first, second := x.nextStart(), x.nextStart(); first != 59*time.Second || second != time.Second {
		t.Errorf("replacements came after %v and %v", first, second)
	}
	x.exit(3, errStatus)
	x.send(stopAsked{})
	x.exit(4, nil)
	x.exit(5, nil)
	x.expectEnd(nil)
}

func TestSilentWorkerIsDumpedAndReplaced(t *testing.T) {
	x := servingScript(t, 2)
	x.s.heartbeat = defaultHeartbeatTimeout
	x.say(1, worker.Alive, "")
	for range 3 {
		x.expect()
		x.say(2, worker.Alive, "")
		x.pass(defaultHeartbeatTimeout / 3)
	}
	x.expect("dump 1", "start 3 in slot 0")
	x.expectLog("worker 0 (pid 1) had no heartbeat for 30s; replacing it")
	x.say(1, worker.Alive, "")
	x.pass(dumpTime)
	x.exit(1, errStatus)
	x.expect("kill 1")
	if x.crashes != 1 {
		t.Errorf("%d crashes", x.crashes)
	}
}

func TestWorkerThatNeverServesIsTimedOut(t *testing.T) {
	x := newScript(t, 1)
	x.s.startTimeout = defaultStartTimeout
	x.send(nil)
	x.pass(defaultStartTimeout - 1)
	x.expect("start 1 in slot 0")
	x.pass(1)
	x.expect("dump 1")
	x.expectLog("did not come to serve in 5m0s; next try")
}

func TestWorkerThatCannotStartGivesTheCause(t *testing.T) {
	x := newScript(t, 1)
	x.send(nil)
	x.say(1, worker.StartFailed, "unknown layout")
	x.exit(1, errStatus)
	x.expectLog("ended before it served: unknown layout (exit status 2)")
}

func TestProgramWithoutTheProtocolServesOnlyIfNoWorkerHasIt(t *testing.T) {
	for _, speaks := range []bool{false, true} {
		x := newScript(t, 2)
		x.s.mayLackProtocol = true
		x.send(nil)
		if speaks {
			x.ready(1)
		}
		x.pass(time.Minute)
		if x.s.announced == speaks {
			t.Errorf("announced = %v where speaks = %v", x.s.announced, speaks)
		}
	}
}

func TestFatalStartErrorIsNotRetried(t *testing.T) {
	x := newScript(t, 2)
	x.startErr = fatalError{ErrCommandProducerNilCmd}
	x.send(nil)
	x.expectEnd(ErrCommandProducerNilCmd)
}

func TestClockLeavesOutASuspension(t *testing.T) {
	system := time.Unix(1e9, 0)
	clock := newAwakeClock(defaultHeartbeatTimeout, system)
	start := system
	for range 100 {
		system = system.Add(clock.until(time.Time{}))
		clock.advance(system)
	}
	if !clock.now.Equal(system) || system.Sub(start) != 300*time.Second {
		t.Errorf("100 naps took %v, and %v on the clock", system.Sub(start), clock.now.Sub(start))
	}
	if jump := clock.advance(system.Add(time.Hour)).Sub(system); jump+defaultHeartbeatTimeout/heartbeatsPerTimeout >= defaultHeartbeatTimeout {
		t.Errorf("a suspension counts as %v, which a healthy worker cannot make up for", jump)
	}
}
