package client

import "time"

// A waiter is granted a connection, or nil for the right to dial.
type waiter struct {
	prev, next *waiter
	grant      chan *conn
	timer      *time.Timer
}

// wait unlocks the Client, and waits for a grant behind those who came earlier.
func (p *pool) wait(k *call) (*conn, error) {
	if p.client.NoWait {
		p.client.mu.Unlock()
		return nil, ErrNoFreeConn
	}
	w, ok := p.client.spareWaiters.Get().(*waiter)
	if !ok {
		w = &waiter{grant: make(chan *conn, 1), timer: time.NewTimer(forever)}
	}
	defer p.client.spareWaiters.Put(w)
	w.prev, w.next = p.waiters.prev, &p.waiters
	w.prev.next, w.next.prev = w, w
	p.waiting++
	p.client.mu.Unlock()

	timeout, err := k.timeouts.wait, ErrNoFreeConn
	if k.deadline < now()+timeout {
		timeout, err = k.deadline-now(), ErrTimeout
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
	p.withdraw(w)
	return nil, err
}

// withdraw ends a wait, and passes on a grant that came at the same moment.
func (p *pool) withdraw(w *waiter) {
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
		p.vacate()
	}
}

func (p *pool) unlink(w *waiter) {
	w.prev.next, w.next.prev = w.next, w.prev
	w.prev, w.next = nil, nil
	p.waiting--
}

// grant reports whether there was a waiter to take cn.
func (p *pool) grant(cn *conn) bool {
	if p.waiting == 0 {
		return false
	}
	w := p.waiters.next
	p.unlink(w)
	w.grant <- cn
	return true
}
