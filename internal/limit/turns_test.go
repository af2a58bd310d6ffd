package limit

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestLargeRequestsWaitWhileTheirQueueMoves(t *testing.T) {
	for name, row := range map[string]struct {
		holding time.Duration
		granted int
	}{
		"moving": {MaxWait * 3 / 5, 17}, // all whose turn comes within maxTurnWait
		"stuck":  {2 * MaxWait, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget(4 * mib)
			granted := make(chan struct{}, 30)
			var requests sync.WaitGroup
			for range cap(granted) {
				requests.Go(func() {
					r := newRequest(b, "192.0.2.1")
					defer r.Release()
					if r.Reserve(3 * mib) {
						granted <- struct{}{}
						time.Sleep(row.holding)
					}
				})
			}
			requests.Wait()
			if len(granted) != row.granted || b.Used() != 0 {
				t.Errorf("%s: %d were granted, and %d bytes count", name, len(granted), b.Used())
			}
		})
	}
}

func TestInputOfASmallAddressIsKeptWhileResponsesOverfillTheBudget(t *testing.T) {
	b := newBudget(4 * mib)
	for range 8 {
		newRequest(b, "192.0.2.1").ChargeDraft(mib)
	}
	if newRequest(b, "192.0.2.1").ReserveArrived(64 << 10) {
		t.Error("the address that holds all got more")
	}
	if !newRequest(b, "192.0.2.2").ReserveArrived(64 << 10) {
		t.Error("the input of another address was refused")
	}
}
