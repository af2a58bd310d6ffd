//go:build unix

package prefork

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/socket"
	"github.com/tinehttp/tine/internal/worker"
	"github.com/tinehttp/tine/reuseport"
)

const (
	// maxQueueWait bounds the wait for accept queues that a flood keeps full.
	maxQueueWait = time.Second
	// readTime lets the server read from the connections that it has just
	// accepted. net/http drops a request that it reads after Shutdown.
	readTime = 50 * time.Millisecond
)

// workerRun is one call of ListenAndServe in a worker.
type workerRun struct {
	*service
	fds     []int // of the listeners, to look at their queues
	grace   time.Duration
	stop    <-chan os.Signal
	sockets <-chan int // see worker.Line; nil without a master
	tell    func(worker.Message)
}

func (p *Prefork) runWorker(addr string) error {
	line, err := worker.Master()
	if err = cmp.Or(err, worker.StartFailure()); err != nil {
		return err
	}
	stop := notify(syscall.SIGTERM, syscall.SIGINT)
	w := &workerRun{service: newService(p.server), grace: p.gracePeriod(), stop: stop, tell: func(worker.Message) {}}
	if line == nil {
		defer signal.Stop(stop)
	} else {
		// Signals stay caught for good: after a SIGINT to the whole group, the
		// master's SIGTERM must not cut the program's clean-up short. SIGHUP is
		// caught, not ignored, because subprocesses would inherit the latter.
		notify(syscall.SIGHUP)
		w.grace, w.sockets, w.tell = line.Assignment.Grace, line.Sockets, line.Tell
	}

	fd := worker.ListenerFD
	if !worker.TakeListener() {
		if line != nil {
			return errSecondCall
		}
		if fd, err = bindUnsupervised(p.network(), addr); err != nil {
			return err
		}
	}
	ln, err := w.wrap(fd)
	if err != nil {
		return err
	}
	p.setAddr(ln.Addr())
	w.tell(worker.Message{Kind: worker.Hello, Version: worker.Version})
	w.serve(ln)
	return w.finish(w.waitForStop())
}

// bindUnsupervised binds for a marked process that inherited no socket. Its
// launcher has probably started more like it.
func bindUnsupervised(network, addr string) (int, error) {
	ln, err := reuseport.Listen(network, addr)
	if err != nil {
		return -1, err
	}
	defer ln.Close()
	return socket.Dup(ln.(syscall.Conn))
}

// wrap takes over fd, and closes it after an error.
func (w *workerRun) wrap(fd int) (*socket.Listener, error) {
	ln, err := socket.NewListener(fd)
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	w.fds = append(w.fds, fd)
	return ln, nil
}

// waitForStop returns when the worker has to go: asked, by a signal or the
// master's death, or else because Serve returned err.
func (w *workerRun) waitForStop() (asked bool, err error) {
	settled := time.NewTimer(settleTime)
	defer settled.Stop()
	for {
		select {
		case <-settled.C:
			if len(w.ended) == 0 {
				w.tell(worker.Message{Kind: worker.Ready})
			}
		case <-w.stop:
			return true, nil
		case fd, masterLives := <-w.sockets:
			if !masterLives {
				return true, nil
			}
			ln, err := w.wrap(fd)
			if err != nil {
				return false, err
			}
			w.serve(ln)
		case err := <-w.ended:
			if len(w.stop) > 0 { // the program's own signal handler called Shutdown first
				return true, nil
			}
			return false, err
		}
	}
}

// finish drains the worker, also after a failure: it may hold requests.
func (w *workerRun) finish(asked bool, failure error) error {
	ctx, cancel := context.WithTimeout(context.Background(), w.grace)
	defer cancel()
	farewell := worker.Message{Kind: worker.Draining}
	switch {
	case asked:
		w.emptyQueues()
	case failure == nil:
		farewell.Error = "Serve returned"
	default:
		farewell.Error = failure.Error()
		farewell.Error = farewell.Error[:min(len(farewell.Error), worker.MaxErrorBytes)]
	}
	w.tell(farewell)
	return cmp.Or(failure, w.drain(ctx))
}

// emptyQueues lets the server take the connections that already wait. This may
// be the last process to hold the socket, and closing it would reset them.
func (w *workerRun) emptyQueues() {
	limit := time.Now().Add(min(maxQueueWait, w.grace/4))
	for len(w.ended) == 0 && slices.ContainsFunc(w.fds, hasQueue) && time.Now().Before(limit) {
		time.Sleep(time.Millisecond)
	}
	// In slices, so that the server gets its turns even if the process stalls.
	for range 5 {
		time.Sleep(min(readTime, w.grace/4) / 5)
	}
}
