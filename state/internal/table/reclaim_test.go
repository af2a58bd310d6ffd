package table

import (
	"errors"
	"math"
	"testing"
	"time"
)

func TestScatteredSpaceServesLargeValues(t *testing.T) {
	table := newTable(t, 8<<20)
	n := fill(t, table, 0, 10, WriteOptions{})
	if stats := table.Stats(); stats.Used < stats.Size*9/10 {
		t.Errorf("full at %+v", stats)
	}
	for i := 0; i < n; i += 2 {
		check(t, remove(table, keyOf(i)))
	}
	if large := fill(t, table, n, 1<<20, WriteOptions{}); large != 3 {
		t.Errorf("%d values of 1 MiB fit in %d freed bytes", large, n/2*blockSize)
	}
	check(t, audit(table))
}

func TestExpiredEntriesGoBeforeARefusalOrAnEviction(t *testing.T) {
	table := newTable(t, 1<<20)
	now := stopClock(table)
	check(t, set(table, []byte("oldest"), nil, WriteOptions{Evictable: true}))
	const brief = 5000
	for i := range brief {
		check(t, set(table, keyOf(i), nil, WriteOptions{TTL: time.Second}))
	}
	*now += int64(time.Second)
	for i := range 3 {
		check(t, set(table, keyOf(brief+i), make([]byte, 250<<10), WriteOptions{}))
	}
	if !has(t, table, []byte("oldest")) {
		t.Error("evicted while there were expired entries")
	}
}

func TestPassingEntriesReuseTheirPages(t *testing.T) {
	table := newTable(t, 8<<20)
	now := stopClock(table)
	for i := range 40_000 {
		*now++
		_, _, err := table.Add(ctx, keyOf(i), 1, 100)
		check(t, err)
	}
	if entries := table.Stats().Entries; entries > 400 {
		t.Errorf("%d entries are stored, for 100 that live", entries)
	}
}

func TestAFullTableStillCountsAndReplaces(t *testing.T) {
	table := newTable(t, 1<<20)
	_, _, err := table.Add(ctx, []byte("hits"), 1, 0)
	check(t, err)
	check(t, set(table, []byte("page"), make([]byte, 4000), WriteOptions{}))
	n := fill(t, table, 0, 10, WriteOptions{})
	if sum, _, err := table.Add(ctx, []byte("hits"), 1, 0); sum != 2 || err != nil {
		t.Errorf("Add: %d, %v", sum, err)
	}
	check(t, set(table, []byte("page"), make([]byte, 4000), WriteOptions{}))
	for i := range n {
		check(t, set(table, keyOf(i), []byte("replaced"), WriteOptions{}))
	}
	if _, _, err := table.Add(ctx, []byte("new"), 1, 0); !errors.Is(err, ErrFull) {
		t.Errorf("a new counter: %v", err)
	}
}

func TestEvictionTakesTheOldestUnread(t *testing.T) {
	table := newTable(t, 2<<20)
	now := stopClock(table)
	value := make([]byte, 100<<10)
	const written, favourite = 60, 3
	for i := range written {
		*now++
		check(t, set(table, keyOf(i), value, WriteOptions{Evictable: true}))
		has(t, table, keyOf(favourite))
	}
	fit := table.Stats().Entries
	for i := range written {
		if want := i == favourite || i > written-fit; has(t, table, keyOf(i)) != want {
			t.Errorf("entry %d of %d, where %d fit: kept is not %v", i, written, fit, want)
		}
	}
}

func TestAWriteThatCannotFitEvictsNothing(t *testing.T) {
	table := newTable(t, 1<<20)
	fill(t, table, 0, 10, WriteOptions{})
	for i := range 100 {
		check(t, remove(table, keyOf(i)))
		check(t, set(table, keyOf(i), nil, WriteOptions{Evictable: true}))
	}
	if err := set(table, []byte("large"), make([]byte, 100<<10), WriteOptions{}); !errors.Is(err, ErrFull) || table.Stats().Evictions != 0 {
		t.Errorf("%v, with %+v", err, table.Stats())
	}
}

func TestTheLongestTTLDoesNotWrap(t *testing.T) {
	table := newTable(t, MinSize)
	check(t, set(table, keyOf(0), nil, WriteOptions{TTL: math.MaxInt64}))
	if !has(t, table, keyOf(0)) {
		t.Error("it has expired")
	}
}
