package transport

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
)

const (
	// readSize is what one read takes at most, where no protocol offers the buffer.
	readSize = 8 << 10

	// maxReadAhead bounds what a watch takes in. A hang-up behind more goes unseen
	// until the bytes before it have been read.
	maxReadAhead = 32 << 10
)

// A readAhead tells when the peer of a net.Conn hangs up. That takes a read, so
// while there is a watch a goroutine reads, and keeps what it gets for Read.
type readAhead struct {
	conn net.Conn
	used atomic.Bool // until there has been a watch, Read needs no lock

	mu       sync.Mutex
	changed  sync.Cond
	data     []byte
	err      error // what ended the input
	running  bool  // the goroutine exists
	reading  bool  // a caller of readAfter owns the deadline
	hungUp   bool
	onHangup func()
}

func (r *readAhead) init(conn net.Conn) {
	r.conn = conn
	r.changed.L = &r.mu
	r.err, r.hungUp = nil, false
}

// watch has f called once the peer has hung up. A nil f ends the watch; a read
// that is under way then simply becomes the next one.
func (r *readAhead) watch(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used.Store(true)
	r.onHangup = f
	r.resume()
}

func (r *readAhead) hangUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hungUp = true
	r.resume()
}

// resume keeps the watch going, if there is one.
func (r *readAhead) resume() {
	switch {
	case r.onHangup == nil:
	case r.hungUp:
		r.onHangup()
		r.onHangup = nil
	case !r.reading && len(r.data) < maxReadAhead:
		setReadDeadline(r.conn, time.Time{})
		if !r.running {
			r.running = true
			go r.readOnce()
		}
	}
}

func (r *readAhead) readOnce() {
	scratch := buffers.Get(readSize)[:readSize]
	defer buffers.Put(scratch)
	n, err := r.conn.Read(scratch)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.data = append(r.data, scratch[:n]...)
	r.running = false
	// A timeout is not kept: if the deadline still stands, Read meets it itself.
	if err != nil && !isTimeout(err) {
		r.err, r.hungUp = err, true
	}
	r.changed.Broadcast()
	r.resume()
}

// readAfter is Read under the deadline that arm sets, and may be called during a watch.
func (r *readAhead) readAfter(p []byte, arm func()) (int, error) {
	r.mu.Lock()
	r.reading = true
	r.mu.Unlock()

	arm()
	n, err := r.Read(p)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.reading = false
	r.hungUp = r.hungUp || (err != nil && !isTimeout(err))
	r.resume()
	return n, err
}

// Read returns at least one byte of the connection's input, or an error.
func (r *readAhead) Read(p []byte) (int, error) {
	if !r.used.Load() {
		return readSome(r.conn, p)
	}
	r.mu.Lock()
	for r.running && len(r.data) == 0 {
		r.changed.Wait()
	}
	n := copy(p, r.data)
	err := r.err
	r.data = r.data[n:]
	r.mu.Unlock()
	switch {
	case n > 0 || len(p) == 0:
		return n, nil
	case err != nil:
		return 0, err
	}
	return readSome(r.conn, p)
}

// idle reports whether the connection can be read without going through r.
func (r *readAhead) idle() bool {
	if !r.used.Load() {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.running && len(r.data) == 0
}
