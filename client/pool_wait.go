package client

import "time"

// A waiter is a call that waits for a connection. It receives one, or nil if it may dial.
type waiter struct {
	prev, next *waiter
	grant      chan *conn
	timer      *time.Timer
}

// wait unlocks the Client and waits, first come first served, for a connection or a slot.
func (p *pool) wait(k *call) (*conn, error) {
	if p.client.NoWait {
		p.client.mu.Unlock()
		return nil, ErrNoFreeConn
	}
	w, ok := p.client.waiterPool.Get().(*waiter)
	if !ok {
		w = &waiter{grant: make(chan *conn, 1), timer: time.NewTimer(forever)}
	}
	defer p.client.waiterPool.Put(w)
	w.prev = p.waiters.prev
	w.next = &p.waiters
	w.prev.next = w
	w.next.prev = w
	p.waiting++
	p.client.mu.Unlock()

	timeout := k.timeouts.wait
	err := ErrNoFreeConn
	if k.deadline < clock.Now()+timeout {
		timeout = k.deadline - clock.Now()
		err = ErrTimeout
	}
	w.timer.Reset(timeout)
	defer w.timer.Stop()
	select {
	case cn := <-w.grant:
		return cn, nil
	case <-k.ctx.Done():
		err = contextError(k.ctx)
	case <-w.timer.C:
	}
	p.cancelWait(w)
	return nil, err
}

// cancelWait ends a wait. If a grant came at the same moment, it passes that on.
func (p *pool) cancelWait(w *waiter) {
	p.client.mu.Lock()
	granted := w.next == nil
	if !granted {
		p.unlink(w)
	}
	p.client.mu.Unlock()
	if !granted {
		return
	}
	if cn := <-w.grant; cn != nil {
		p.put(cn)
	} else {
		p.releaseSlot()
	}
}

func (p *pool) unlink(w *waiter) {
	w.prev.next = w.next
	w.next.prev = w.prev
	w.prev = nil
	w.next = nil
	p.waiting--
}

// grant gives cn to the first waiter, and reports whether there was one.
func (p *pool) grant(cn *conn) bool {
	if p.waiting == 0 {
		return false
	}
	w := p.waiters.next
	p.unlink(w)
	w.grant <- cn
	return true
}
