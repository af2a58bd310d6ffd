package table

import "sync/atomic"

// A shard's holder changes the table in transactions: calls of set32 and set64,
// then commit. Each change is recorded before it is made. The stores are atomic so
// that neither the compiler nor the CPU reorders them, and so that a 32-bit process
// cannot die between the halves of a word.
//
// The contents of free blocks mean nothing, and are written without a record.

func (s *shard) set32(word *uint32, value uint32) {
	s.record(offsetOf(s.table.memory, word), int64(*word))
	atomic.StoreUint32(word, value)
}

func (s *shard) set64(word *int64, value int64) {
	s.record(offsetOf(s.table.memory, word)+1, *word)
	atomic.StoreInt64(word, value)
}

func (s *shard) record(place uint64, old int64) {
	s.journal[s.journalLen] = undo{place, old}
	atomic.StoreUint32(&s.journalLen, s.journalLen+1)
}

func (s *shard) commit() { atomic.StoreUint32(&s.journalLen, 0) }

// rollBack may be interrupted and run again.
func (s *shard) rollBack() {
	for i := atomic.LoadUint32(&s.journalLen); i > 0; i-- {
		u := s.journal[i-1]
		if u.place&1 == 0 {
			atomic.StoreUint32(at[uint32](s.table.memory, int(u.place)), uint32(u.old))
		} else {
			atomic.StoreInt64(at[int64](s.table.memory, int(u.place-1)), u.old)
		}
	}
	s.commit()
}
