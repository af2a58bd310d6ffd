package prefork

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/worker"
)

// crowdedScript has workers 1 to 3 draining, which is one generation too many.
func crowdedScript(t *testing.T) *script {
	x := servingScript(t, 1)
	x.s.maxOld = 2
	for range 3 {
		x.reloadWell()
	}
	return x
}

func TestBurstOfReloadsLeavesOldWorkersAlone(t *testing.T) {
	x := servingScript(t, 1)
	for pid := 1; pid <= 30; pid++ {
		result := x.reload()
		x.ready(pid + 1)
		x.expect(fmt.Sprintf("start %d in slot 0", pid+1), fmt.Sprintf("retire %d in 1h0m0s", pid))
		if *result != nil {
			t.Fatal(*result)
		}
	}
	x.pass(time.Hour - 1)
	x.expect()
}

func TestOldestGenerationMakesRoomByClosingIdleConnections(t *testing.T) {
	x := crowdedScript(t)
	result := x.reload()
	x.pass(x.s.grace - 1)
	x.expect()
	x.pass(1)
	x.expect("close idle 1")
	x.pass(closeIdleWait) // it has a request
	x.expect("close idle 2")
	x.exit(2, nil)
	x.ready(5)
	x.pass(time.Minute)
	x.expect("start 5 in slot 0", "retire 4 in 1h0m0s")
	if *result != nil {
		t.Error(*result)
	}
}

func TestReloadFailsRatherThanCutARequestUnlessForced(t *testing.T) {
	x := crowdedScript(t)
	result := x.reload()
	x.published = nil
	x.pass(time.Minute)
	x.expect("close idle 1", "close idle 2", "close idle 3")
	x.expectList(x.published, "reloading", "ready")
	for _, err := range []error{*result, *x.reload()} {
		if !strings.Contains(fmt.Sprint(err), "3 old generations are still draining, and MaxOldGenerations is 2") {
			t.Errorf("got %v", err)
		}
	}

	result = x.askReload(true)
	x.pass(x.s.grace)
	x.expect("term 1", "kill 1")
	x.exit(1, errStatus)
	x.ready(5)
	x.expect("start 5 in slot 0", "retire 4 in 1h0m0s")
	if *result != nil {
		t.Error(*result)
	}
}

func TestForcedReloadEndsAlsoIfNoWorkerDies(t *testing.T) {
	x := crowdedScript(t)
	result := x.askReload(true)
	x.pass(time.Minute)
	if *result == nil || errors.Is(*result, errPending) {
		t.Errorf("got %v", *result)
	}
}

func TestOldGenerationsStayWithinTheMemoryLimit(t *testing.T) {
	x := servingScript(t, 1)
	x.s.maxOldBytes = 100 << 20
	for i := range 2 {
		x.started[i].bytes = 60 << 20
		x.reloadWell()
	}
	result := x.reload()
	x.pass(time.Minute)
	x.expect("close idle 1", "close idle 2")
	if !strings.Contains(fmt.Sprint(*result), "hold 120 MiB") {
		t.Errorf("got %v", *result)
	}
	x.exit(1, nil)
	x.reloadWell()
}

func TestOldGenerationsLeaveWorkerIDs(t *testing.T) {
	for _, workers := range []int{1, 64, 200, maxWorkers} {
		old := maxOldGenerationsFor(workers)
		if old < 4 || (old+3)*workers >= worker.MaxIDs {
			t.Errorf("%d workers may have %d old generations", workers, old)
		}
	}
}

func TestWorkersStoppedOneByOneDrainAsOldGenerations(t *testing.T) {
	x := servingScript(t, 2)
	x.s.maxOld = 1
	for pid, slot := range []int{0, 1, 0} {
		x.say(pid+1, worker.Draining, "")
		x.expect(fmt.Sprintf("retire %d in 1h0m0s", pid+1), fmt.Sprintf("start %d in slot %d", pid+3, slot))
		x.ready(pid + 3)
		x.pass(stableLifetime)
	}
	x.say(4, worker.Draining, "") // past the limit
	x.pass(x.s.grace)
	x.expect("start 6 in slot 1", "kill 4")
	x.reload()
	x.expect("close idle 1", "close idle 2")
	x.send(stopAsked{})
	x.expect("term 1", "term 2", "term 3", "term 5", "term 6", "close")
}
