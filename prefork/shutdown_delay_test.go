package prefork

import (
	"errors"
	"testing"
	"time"
)

func TestADelayedStopKeepsTheWorkersUntilItsTime(t *testing.T) {
	x := servingScript(t, 1)
	x.s.delay = time.Minute
	x.published = nil
	underWay := x.reload()
	x.expect("start 2 in slot 0")
	if x.unready {
		t.Error("a reload made the service unready")
	}

	x.send(stopAsked{})
	x.expect("term 2")
	x.exit(2, nil)
	if later := x.reload(); !x.unready || !errors.Is(*underWay, ErrNotRunning) || !errors.Is(*later, ErrNotRunning) {
		t.Errorf("unready = %v, and the reloads gave %v and %v", x.unready, *underWay, *later)
	}
	x.pass(time.Minute - 1)
	x.send(stopAsked{})
	x.exit(1, errStatus)
	x.ready(3)
	x.expect("start 3 in slot 0")

	x.pass(1)
	x.expect("term 3", "close")
	x.exit(3, nil)
	x.expectEnd(nil)
	x.expectList(x.published, "reloading", "stopping")
}

func TestAFailureOrAnEarlyStopIsNotDelayed(t *testing.T) {
	x := servingScript(t, 1)
	x.s.delay = time.Minute
	x.send(hookFailed{errStatus})
	x.expect("term 1", "close")
	if !x.unready {
		t.Error("still ready")
	}

	x = newScript(t, 1)
	x.s.delay = time.Minute
	x.send(nil)
	x.send(stopAsked{})
	x.expect("start 1 in slot 0", "term 1", "close")
}
