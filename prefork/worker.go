package prefork

import (
	"cmp"
	"context"
	"net"
	"os/signal"
	"slices"
	"time"

	"github.com/tinehttp/tine/internal/stdserver"
	"github.com/tinehttp/tine/internal/worker"
)

const (
	// settleTime is how long Serve must run before it counts as serving. A server
	// that takes the listener's descriptor gives no other sign.
	settleTime = 25 * time.Millisecond
	// maxQueueWait bounds the wait for accept queues that a flood keeps full.
	maxQueueWait = time.Second
)

// workerRun is one call of ListenAndServe in a worker.
type workerRun struct {
	*control
	inheritance
	grace  time.Duration
	orders <-chan worker.Message // these two are nil without a master
	gone   <-chan struct{}
	tell   func(worker.Message)

	steps    *worker.Drain
	addrs    []net.Addr
	services []*service
	posts    map[int]post // by the index of the address in the assignment
	served   chan error   // the result of the first Serve to return
}

// post is where the sockets of one address go.
type post struct {
	route   *route
	service *service
}

// ending is why a worker stops serving.
type ending struct {
	retire    *worker.Message // the master's order, in a reload
	dismissed bool            // by the master, or by its death
	asked     bool            // in one of those ways, or by a signal
	err       error           // or else the failure, which is nil if Serve just returned
}

func (p *Prefork) runWorker(endpoints []Endpoint) error {
	line, err := worker.Master()
	if err != nil {
		return err
	}
	w := &workerRun{
		grace: p.policy().grace, tell: func(worker.Message) {},
		posts: map[int]post{}, served: make(chan error, 1),
	}
	if w.inheritance, err = inherit(line); err != nil {
		return err
	}
	w.control = p.takeControl(nil)
	if line == nil {
		defer signal.Stop(w.stop)
	} else {
		// Signals stay caught for good: after a SIGINT to the whole group, the
		// master's SIGTERM must not cut the program's clean-up short.
		w.grace, w.orders, w.gone, w.tell = line.Assignment.Grace, line.Orders, line.Gone, line.Tell
	}

	w.steps = worker.PrepareDrain()
	defer w.steps.End()
	if err := w.open(p, endpoints); err != nil {
		w.tell(worker.Message{Kind: worker.Draining, Error: worker.Describe(err)})
		return err
	}
	err = w.finish(w.waitForEnd())
	if p.OnMasterDeath != nil && isClosed(w.gone) {
		hook := func() error { p.OnMasterDeath(); return nil }
		guard("OnMasterDeath", hook, func(hookErr error) { err = cmp.Or(hookErr, err) })
	}
	return err
}

// open starts every server, or none.
func (w *workerRun) open(p *Prefork, endpoints []Endpoint) error {
	routes, err := p.plan(endpoints)
	if err = cmp.Or(w.startFailure(), err); err != nil {
		return err
	}
	indexes, err := w.match(routes)
	if err != nil {
		return err
	}
	var listeners []net.Listener
	var addrs []net.Addr
	for i := range routes {
		r := &routes[i]
		ln, err := w.listener(r, indexes[i])
		if err == nil {
			listeners, addrs = append(listeners, ln), append(addrs, ln.Addr())
		}
		if err == nil && r.TLS {
			err = r.prepareTLS(ln.Addr(), w.keptCertificate(indexes[i]), p.logger())
		}
		if err != nil {
			closeAll(listeners)
			return err
		}
		w.posts[indexes[i]] = post{r, w.serviceOf(r.Server)}
	}
	w.addrs = addrs
	p.addrs.Store(&addrs)
	w.tell(worker.Message{Kind: worker.Hello, Version: worker.Version})
	for i, ln := range listeners {
		w.serve(indexes[i], ln)
	}
	return nil
}

// match returns the index of each route's address in the assignment.
func (w *workerRun) match(routes []route) ([]int, error) {
	if w.line != nil {
		return matchAddresses(routes, w.line.Assignment.Addresses)
	}
	indexes := make([]int, len(routes))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes, nil
}

// startFailure ignores a process without a master, which may be running many tests.
func (w *workerRun) startFailure() error {
	if w.line == nil {
		return nil
	}
	return worker.StartFailure()
}

func (w *workerRun) serviceOf(server Server) *service {
	if i := slices.IndexFunc(w.services, func(s *service) bool { return sameServer(s.server, server) }); i >= 0 {
		return w.services[i]
	}
	s := &service{server: server, std: stdserver.Prepare(server, w.steps)}
	w.services = append(w.services, s)
	return s
}

func (w *workerRun) serve(address int, ln net.Listener) {
	post := w.posts[address]
	post.service.serve(post.route, ln, w.served)
}

func (w *workerRun) waitForEnd() ending {
	settled := time.NewTimer(settleTime)
	defer settled.Stop()
	for signalled := false; ; {
		select {
		case <-settled.C:
			if err := w.startFailure(); err != nil { // Serve opens regions too
				return ending{err: err}
			}
			if len(w.served) == 0 {
				w.tell(worker.Message{Kind: worker.Ready})
			}
		case <-w.stop:
			if signalled = true; !w.masterTakesLeave() {
				return ending{asked: true}
			}
		case <-w.gone:
			return ending{asked: true, dismissed: true}
		case order := <-w.orders:
			switch order.Kind {
			case worker.Retire:
				return ending{asked: true, retire: &order}
			case worker.Dismiss:
				return ending{asked: true, dismissed: true}
			}
			ln, err := w.adopt(order)
			if err != nil {
				return ending{err: err}
			}
			w.serve(order.Address, ln)
		case err := <-w.served:
			if signalled || len(w.stop) > 0 { // the program's own signal handler called Shutdown first
				return ending{asked: true}
			}
			return ending{err: err}
		}
	}
}

// finish drains the worker, also after a failure: it may hold requests.
func (w *workerRun) finish(e ending) error {
	plan := w.planDrain(e)
	farewell := worker.Message{Kind: worker.Draining}
	switch {
	case !e.asked:
		farewell.Error = cmp.Or(worker.Describe(e.err), "Serve returned")
	case e.retire == nil:
		// This may be the last process to hold a socket, and closing it would reset its queue.
		poll(context.Background(), min(maxQueueWait, w.grace/4), func() bool { return len(w.served) > 0 || !w.queued() })
	}
	w.tell(farewell)
	return cmp.Or(e.err, w.drain(plan))
}

// poll waits up to limit for a condition that gives no event. It counts its
// turns, so that the others get theirs even if the process stalls.
func poll(ctx context.Context, limit time.Duration, holds func() bool) {
	const turn = 2 * time.Millisecond
	for ; limit > 0 && ctx.Err() == nil && !holds(); limit -= turn {
		time.Sleep(turn)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
