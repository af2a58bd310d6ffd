package client

import (
	"context"
	"sync"
	"time"
)

// A waiter is granted a connection, or nil for the right to dial.
type waiter struct {
	prev, next *waiter
	grant      chan *conn
	timer      *time.Timer
}

var waiterPool = sync.Pool{New: func() any {
	return &waiter{grant: make(chan *conn, 1), timer: time.NewTimer(forever)}
}}

// wait unlocks p, and waits for a grant behind those who came earlier.
func (p *pool) wait(ctx context.Context, deadline instant) (*conn, error) {
	if p.client.NoWait {
		p.mu.Unlock()
		return nil, ErrNoFreeConn
	}
	w := waiterPool.Get().(*waiter)
	defer waiterPool.Put(w)
	w.prev, w.next = p.waiters.prev, &p.waiters
	w.prev.next, w.next.prev = w, w
	p.waiting++
	p.mu.Unlock()

	patience, err := p.client.waitTimeout, ErrNoFreeConn
	if deadline < now()+patience {
		patience, err = deadline-now(), ErrTimeout
	}
	w.timer.Reset(patience)
	defer w.timer.Stop()
	select {
	case cn := <-w.grant:
		return cn, nil
	case <-ctx.Done():
		err = contextError(ctx)
	case <-w.timer.C:
	}
	p.withdraw(w)
	return nil, err
}

// withdraw ends a wait, and passes on a grant that came at the same moment.
func (p *pool) withdraw(w *waiter) {
	p.mu.Lock()
	granted := w.next == nil
	if !granted {
		p.unlink(w)
	}
	p.mu.Unlock()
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
