package table

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

type modelEntry struct {
	value     []byte
	expires   int64
	evictable bool
	counter   bool
}

// model is what a table must hold. It learns of evictions by asking, and checks
// that each was allowed.
type model struct {
	*testing.T
	random    *rand.Rand
	table     *Table
	now       *int64
	entries   map[string]modelEntry
	evictions uint64
}

func TestAgainstAModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			table := newTable(t, []int{MinSize, 512<<10 + 77, 1 << 20}[seed%3])
			table.secret = [2]uint64{seed, 1}
			m := model{T: t, random: rand.New(rand.NewPCG(seed, 0)), table: table, now: stopClock(table), entries: map[string]modelEntry{}}
			for step := range 6000 {
				m.step()
				if step%100 == 0 {
					check(t, audit(table))
				}
			}
			if stats := table.Stats(); stats.Evictions == 0 || stats.Refusals == 0 {
				t.Errorf("the table was never full: %+v", stats)
			}
		})
	}
}

func (m *model) step() {
	*m.now += m.random.Int64N(3)
	for key, e := range m.entries {
		if e.expires <= *m.now {
			delete(m.entries, key)
		}
	}
	i := m.random.IntN(150)
	key := append(keyOf(i), make([]byte, i%10*i%300)...)
	ttl := []time.Duration{0, 0, 0, -1, 1, 50, 500, 5000}[m.random.IntN(8)]
	switch m.random.IntN(6) {
	case 0:
		got, found, err := m.table.Get(ctx, []byte("x"), key)
		want, ok := m.entries[string(key)]
		if err != nil || found != ok || string(got) != "x"+string(want.value) {
			m.Fatalf("Get: %d bytes, %v, %v; want %d bytes, %v", len(got)-1, found, err, len(want.value), ok)
		}
	case 1:
		m.add(key, m.random.Int64N(200)-100, ttl)
	default:
		m.write(key, ttl)
	}
}

func (m *model) value() []byte {
	if m.random.IntN(4) == 0 {
		return strconv.AppendInt(nil, m.random.Int64N(100), 10)
	}
	value := make([]byte, m.random.IntN(1+m.table.MaxValueBytes()>>m.random.IntN(9)))
	for i := 0; i < len(value); i += 61 {
		value[i] = 'a' + byte(m.random.IntN(26))
	}
	return value
}

func (m *model) write(key []byte, ttl time.Duration) {
	value := m.value()
	options := WriteOptions{When: Condition(m.random.IntN(4)), Old: m.entries[string(key)].value, TTL: ttl, Evictable: m.random.IntN(3) == 0}
	if m.random.IntN(3) == 0 {
		options.Old = m.value()
	}
	done, err := m.table.Write(ctx, key, value, options)
	m.noteEvictions(key, done)
	if m.refused(err, len(key), len(value)) {
		return
	}
	// Making room can evict the very entry that the condition is about.
	old, present := m.entries[string(key)]
	want := []bool{Always: true, IfAbsent: !present, IfPresent: present, IfEqual: present && bytes.Equal(old.value, options.Old)}[options.When]
	if done != want {
		m.Fatalf("Write under condition %d: got %v", options.When, done)
	}
	if done {
		m.entries[string(key)] = modelEntry{value: value, expires: expiry(*m.now, ttl), evictable: options.Evictable}
	}
}

func (m *model) add(key []byte, delta int64, ttl time.Duration) {
	sum, left, err := m.table.Add(ctx, key, delta, ttl)
	m.noteEvictions(key, err == nil && sum != delta)
	if m.refused(err, len(key), 0) {
		return
	}
	old, present := m.entries[string(key)]
	if !present {
		old = modelEntry{value: []byte("0"), expires: expiry(*m.now, ttl)}
	}
	n, notInteger := strconv.ParseInt(string(old.value), 10, 64)
	if (notInteger != nil) != errors.Is(err, ErrNotInteger) {
		m.Fatalf("Add to %.20q: %v", old.value, err)
	}
	if notInteger != nil {
		return
	}
	if sum != n+delta || expiry(*m.now, left) != old.expires {
		m.Fatalf("Add: got %d for %v, want %d until %d", sum, left, n+delta, old.expires)
	}
	m.entries[string(key)] = modelEntry{value: strconv.AppendInt(nil, sum, 10), expires: old.expires, counter: true}
}

func (m *model) noteEvictions(written []byte, replaced bool) {
	evictions := m.table.Stats().Evictions
	if evictions == m.evictions {
		return
	}
	m.evictions = evictions
	for key, e := range m.entries {
		if replaced && key == string(written) || has(m.T, m.table, []byte(key)) {
			continue
		}
		if !e.evictable {
			m.Fatalf("%.8q was evicted", key)
		}
		delete(m.entries, key)
	}
	if stored := m.table.Stats().Entries; stored > len(m.entries)+1 {
		m.Fatalf("evicted with %d entries stored, of which %d live", stored, len(m.entries))
	}
}

// refused checks that ErrFull came only with the table full of what must stay.
func (m *model) refused(err error, keyLen, valueLen int) bool {
	if !errors.Is(err, ErrFull) {
		if err != nil && !errors.Is(err, ErrNotInteger) {
			m.Fatal(err)
		}
		return false
	}
	needed := blocksFor(keyLen, valueLen) + reserve*uint32(len(m.table.shards))
	for key, e := range m.entries {
		switch {
		case e.counter:
			needed += blocksFor(len(key), 0)
		case !e.evictable:
			needed += blocksFor(len(key), len(e.value))
		}
	}
	if needed <= m.table.blockCount {
		m.Fatalf("ErrFull with %d of %d blocks needed", needed, m.table.blockCount)
	}
	return true
}
