package http2

// gatherSize is how much output is gathered for one write while more streams are queued.
const gatherSize = 32 << 10

// Work serves queued streams and writes the output, until there is neither.
//
// Before each step, which may block, it summons another goroutine if more is to be done.
// That one gets to run when this one blocks, or on an idle core. So the handlers of one
// read mostly run one after another and share a write, and none holds up the others.
func (c *Conn) Work(serve func(*Stream)) {
	c.mu.Lock()
	c.summoned = false
	// Output that is there at the start has been left by a goroutine that blocks.
	for gather := 1; ; gather = gatherSize {
		switch {
		case c.canWrite() && (len(c.pending) >= gather || !c.canServe()):
			c.write()
		case c.canServe():
			c.serveNext(serve)
			c.mu.Lock()
		default:
			c.mu.Unlock()
			return
		}
	}
}

func (c *Conn) canWrite() bool { return len(c.pending) > 0 && !c.writing }

// A stream that was reset counts until its handler returns, or resets would start any number of them.
func (c *Conn) canServe() bool { return len(c.queue) > 0 && c.serving < MaxStreams && !c.starving }

func (c *Conn) summonIfNeeded() {
	if !c.summoned && (c.canWrite() || c.canServe()) {
		c.summoned = true
		c.host.Summon()
	}
}

// serveNext lets go of the lock.
func (c *Conn) serveNext(serve func(*Stream)) {
	s := c.queue[0]
	c.queue = without(c.queue, s)
	s.queued, c.queuedBytes = false, c.queuedBytes-len(s.Head)
	c.serving++
	c.reserveToServe(s)
	c.summonIfNeeded()
	c.mu.Unlock()

	returned := false
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.Starved {
			c.starving = false
		}
		s.reset(Failed)
		s.recycle()
		if c.serving--; c.serving == 0 {
			c.settled.Broadcast()
		}
		if !returned { // runtime.Goexit
			c.summonIfNeeded()
		}
	}()
	serve(s)
	returned = true
}

func (c *Conn) write() {
	output := c.pending
	c.pending, c.controls, c.writing = nil, 0, true
	c.dealTurns()
	c.summonIfNeeded()
	c.mu.Unlock()

	err := c.host.Write(output)
	c.recycle(output)

	c.mu.Lock()
	if c.writing, c.writes = false, c.writes+1; err != nil {
		c.lose()
		c.host.Wake()
	}
	c.settled.Broadcast()
}

// AwaitOutput returns when the output so far has been written or lost.
func (c *Conn) AwaitOutput() {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.writes
	for _, underWay := range [...]bool{c.writing, len(c.pending) > 0} {
		if underWay {
			last++
		}
	}
	for c.summonIfNeeded(); c.writes < last && c.outcome != Lost; {
		c.settled.Wait()
	}
}
