package engine

import (
	"sync"

	"github.com/tinehttp/tine/internal/limit"
)

// A runner is the state of a goroutine that runs a loop, or did until its present call to
// OnReadable blocked. Only that goroutine uses it.
type runner struct {
	loop    *loop
	scratch any
	conn    *Conn  // set during a call to OnReadable
	turn    uint64 // set while the baton is down

	lostBaton bool
	lostConn  bool // another goroutine answers for conn; see RunAside
}

var runners = sync.Pool{New: func() any { return new(runner) }}

// run returns when another goroutine has taken the loop over, or the loop has ended.
func (l *loop) run() {
	r := runners.Get().(*runner)
	r.loop = l
	r.scratch = l.engine.scratch.Get()
	defer r.end()
	l.share.resume()
	if c := l.aside; c != nil {
		l.aside = nil
		if !r.serve(c) {
			return
		}
	}
	l.runTasks(r)
}

// end is deferred, because the protocol may call runtime.Goexit.
func (r *runner) end() {
	switch {
	case r.conn == nil:
		r.loop.engine.scratch.Put(r.scratch)
		*r = runner{}
		runners.Put(r)
	case r.lostConn:
		r.loop.baton.handOver()
	case r.finish(0, false):
		go r.loop.run()
	}
}

// serve calls the protocol, and reports whether r still holds the baton afterwards.
func (r *runner) serve(c *Conn) bool {
	r.conn = c
	c.runner = r
	return r.finish(c.protocol.OnReadable(r.scratch))
}

func (r *runner) finish(deadline limit.Instant, keep bool) (holdsBaton bool) {
	c := r.conn
	r.conn = nil
	if r.lostConn {
		return false
	}
	r.endBlocking()
	if keep {
		c.release(deadline)
	} else {
		_ = c.close() // the protocol may have done so
		r.loop.remove(c)
	}
	return !r.lostBaton
}

func (r *runner) beginBlocking() {
	if r.turn == 0 && !r.lostBaton {
		r.turn = r.loop.baton.putDown()
		r.loop.watchdog.arm()
	}
}

func (r *runner) endBlocking() {
	if r.turn != 0 {
		r.lostBaton = !r.loop.baton.pickUp(r.turn)
		r.turn = 0
	}
}

// BeginBlocking lets OnReadable block from here on: in a handler, Read or Write. Only the
// goroutine that is in OnReadable may call it. It does nothing if already in force.
func (c *Conn) BeginBlocking() { c.runner.beginBlocking() }

// EndBlocking undoes BeginBlocking, as returning from OnReadable does. Doing so before a
// system call keeps a slow one from being taken for a blocked handler.
func (c *Conn) EndBlocking() { c.runner.endBlocking() }

// RunAside calls f, which may block without holding up even this connection. Only the
// goroutine that is in OnReadable may call it.
//
// If f returns while this goroutine still runs the loop, RunAside reports true, and
// OnReadable goes on with BeginBlocking in force or not, as it was. Otherwise another
// goroutine calls OnReadable again, perhaps while f runs, and RunAside reports false. The
// first call must then return, and its results are ignored. The same happens if f calls
// runtime.Goexit.
//
// f, and the caller after a false result, may use only the methods that any goroutine may
// call. f must recover from its own panics.
func (c *Conn) RunAside(f func()) (resumed bool) {
	r := c.runner
	wasBlocking := r.turn != 0
	r.endBlocking()
	r.lostConn = true
	if r.lostBaton {
		c.release(0)
		c.Wake()
		f()
		return false
	}
	r.loop.aside = c
	r.beginBlocking()
	f()
	r.endBlocking()
	if r.lostBaton {
		return false
	}
	r.loop.aside = nil
	r.lostConn = false
	if wasBlocking {
		r.beginBlocking()
	}
	return true
}
