package leaktest

import (
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func waitFor(release chan struct{}) { <-release }

func TestAGoroutineIsFoundUntilItEnds(t *testing.T) {
	const runner = "testing.(*M).Run"
	release := make(chan struct{})
	go waitFor(release)
	if err := Find(runner); err == nil || !strings.Contains(err.Error(), "leaktest.waitFor") {
		t.Errorf("while it waits: %v", err)
	}
	if err := Find(runner, "leaktest.waitFor"); err != nil {
		t.Errorf("when it is ignored: %v", err)
	}
	close(release)
	if err := Find(runner); err != nil {
		t.Errorf("after its end: %v", err)
	}
}
