package stats

import (
	"iter"

	"github.com/tinehttp/tine/internal/worker"
)

// Totals are the figures of all blocks together. ByClass and ByBucket have the same sum.
// Seconds may lack the requests that were being counted at the moment of the reading, or
// of a crash.
type Totals struct {
	ByClass  [Classes]uint64
	ByBucket [Buckets]uint64 // not cumulative
	Seconds  float64
	Refused  [Limits]uint64
	Open     int // in the master and the workers that have not been reaped
}

// Sum reads the totals. Except for Open, they never decrease, whichever process of the
// service reads them.
func Sum() (Totals, error) {
	t := shared()
	return t.sum(worker.Members()), t.err
}

func (t *table) sum(members iter.Seq[worker.Member]) (sum Totals) {
	for id := range min(t.usedIDs.Load(), uint64(len(t.blocks))) {
		sum.addCounters(&t.blocks[id])
	}
	sum.Open = t.blocks[0].Open()
	for m := range members {
		if b := t.of(m); b != nil && m.ID != 0 {
			sum.Open += b.Open()
		}
	}
	return sum
}

func (sum *Totals) addCounters(b *Block) {
	for bucket := range Buckets {
		for class := range Classes {
			n := b.answered[bucket][class].Load()
			sum.ByBucket[bucket] += n
			sum.ByClass[class] += n
		}
	}
	sum.Seconds += float64(b.quickNanos.Load())/1e9 + float64(b.slowMicros.Load())/1e6
	for limit := range Limits {
		sum.Refused[limit] += b.refused[limit].Load()
	}
}
