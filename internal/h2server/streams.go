package h2server

import (
	"iter"
	"sync"
)

// A streamSet is the streams of a connection. They are linked through themselves, so that
// it allocates nothing and an idle connection keeps no storage that has grown.
type streamSet struct {
	open    int // or half closed
	uploads int // of those, the ones whose requests have not ended

	firstQueued, lastQueued *Stream // not yet served
	queuedBytes             int     // of their heads, and of the trailers of open streams

	highestID uint32
	spares    *Stream // borrowed from spareLists while the connection is at work

	buckets [16]*Stream // the open ones, by ID
}

func (set *streamSet) bucket(id uint32) **Stream {
	return &set.buckets[id/2%uint32(len(set.buckets))]
}

// find returns nil if the stream is not open.
func (set *streamSet) find(id uint32) *Stream {
	s := *set.bucket(id)
	for s != nil && s.id != id {
		s = s.nextInBucket
	}
	return s
}

func (set *streamSet) isIdle(id uint32) bool { return id > set.highestID || id%2 == 0 }

// all yields the open streams. The caller may close the one that it is given.
func (set *streamSet) all() iter.Seq[*Stream] {
	return func(yield func(*Stream) bool) {
		for i := range set.buckets {
			for s := set.buckets[i]; s != nil; {
				next := s.nextInBucket
				if !yield(s) {
					return
				}
				s = next
			}
		}
	}
}

// add opens the first spare stream, and queues it.
func (set *streamSet) add(s *Stream) {
	set.spares = s.next
	bucket := set.bucket(s.id)
	s.nextInBucket = *bucket
	*bucket = s
	set.open++

	s.next = nil
	if set.firstQueued == nil {
		set.firstQueued = s
	} else {
		set.lastQueued.next = s
	}
	set.lastQueued = s
	s.queued = true
	set.queuedBytes += len(s.head.Bytes)
}

func (set *streamSet) remove(s *Stream) {
	link := set.bucket(s.id)
	for *link != s {
		link = &(*link).nextInBucket
	}
	*link = s.nextInBucket
	s.nextInBucket = nil
	set.open--
}

func (set *streamSet) dequeue(s *Stream) {
	var previous *Stream
	link := &set.firstQueued
	for *link != s {
		previous = *link
		link = &previous.next
	}
	*link = s.next
	if s.next == nil {
		set.lastQueued = previous
	}
	s.next = nil
	s.queued = false
	set.queuedBytes -= len(s.head.Bytes)
}

// spareLists holds whole lists of streams, so that a batch of requests uses the pool once.
var spareLists = sync.Pool{New: func() any { return newStream() }}

// nextSpare returns the stream that add will take.
func (set *streamSet) nextSpare() *Stream {
	if set.spares == nil {
		set.spares = spareLists.Get().(*Stream)
	}
	return set.spares
}

func (set *streamSet) addSpare(s *Stream) {
	s.sparesBehind = 0
	if first := set.spares; first != nil && first.sparesBehind < maxStreams {
		s.sparesBehind = first.sparesBehind + 1
	} else {
		set.releaseSpares()
	}
	s.next = set.spares
	set.spares = s
}

func (set *streamSet) releaseSpares() {
	if set.spares != nil {
		spareLists.Put(set.spares)
		set.spares = nil
	}
}
