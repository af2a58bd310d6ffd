//go:build !unix

package prefork

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// run serves from this process. Windows does not spread connections over the
// processes that share a port, so workers would only leave CPUs idle.
func (p *Prefork) run(addr string) error {
	stop := notify(os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(stop)
	ln, err := listen(p.network(), addr)
	if err != nil {
		return err
	}
	p.setAddr(ln.Addr())
	s := newService(p.server)
	s.serve(ln)

	select {
	case err = <-s.ended:
	case <-time.After(settleTime):
		if p.OnMasterReady != nil {
			hook := func() error { return p.OnMasterReady([]int{os.Getpid()}) }
			guard("OnMasterReady", hook, func(hookErr error) { err = hookErr })
		}
		if err == nil {
			select {
			case err = <-s.ended:
			case <-stop:
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.gracePeriod())
	defer cancel()
	return cmp.Or(err, s.drain(ctx))
}
