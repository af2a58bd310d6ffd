//go:build unix

package prefork

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tinehttp/tine/internal/admin"
	"github.com/tinehttp/tine/internal/stats"
	"github.com/tinehttp/tine/internal/worker"
)

// adminServer answers the tine command. It runs on its clients' goroutines and only sends
// events to the loop, so no client can block the loop.
type adminServer struct {
	master  *master
	server  *admin.Server
	began   time.Time
	decided chan struct{} // closed once outcome is what ListenAndServe returns
	outcome error
}

// openAdminServer returns nil if there can be no socket. The service goes on without.
func openAdminServer(m *master, logger Logger) *adminServer {
	a := &adminServer{master: m, began: time.Now(), decided: make(chan struct{})}
	places, err := admin.Environment()
	if err != nil {
		return nil // it is turned off, or the system has no such socket
	}
	a.server, err = admin.Listen(places, a.answer)
	if err != nil {
		logger.Printf("prefork: the tine command cannot reach this master; set %s to a writable directory, or to off: %v", admin.DirVariable, err)
		return nil
	}
	return a
}

func (a *adminServer) close(outcome error) {
	if a != nil {
		a.outcome = outcome
		close(a.decided)
		a.server.Close()
	}
}

func (a *adminServer) answer(ctx context.Context, request admin.Request) (r admin.Response, err error) {
	switch request.Command {
	case admin.Describe:
		r.Status, err = a.status(ctx)
	case admin.Reload:
		err = a.master.reload(ctx, request.Force)
	case admin.Stop:
		return r, a.stop(ctx)
	case admin.Profile:
		r.Profile, err = a.profile(ctx, request)
	default:
		err = fmt.Errorf("this master does not know the command %q: restart it from a newer release", request.Command)
	}
	if err != nil && ctx.Err() != nil {
		err = ErrNotRunning // or else the client has left, and reads nothing
	}
	return r, err
}

// stop asks the master to stop, and returns after its ports and this socket are closed.
func (a *adminServer) stop(ctx context.Context) error {
	a.master.askToStop()
	<-ctx.Done()
	if !isClosed(a.decided) {
		return ctx.Err()
	}
	if a.outcome != nil {
		return fmt.Errorf("the master has stopped with an error: %w", a.outcome)
	}
	return nil
}

func (a *adminServer) report(ctx context.Context) (report, error) {
	reported := make(chan report, 1)
	select {
	case a.master.events <- statusAsked{func(r report) { reported <- r }}:
		return <-reported, nil
	case <-a.master.control.ended:
		return report{}, ErrNotRunning
	case <-ctx.Done():
		return report{}, ctx.Err()
	}
}

func (a *adminServer) status(ctx context.Context) (*admin.Status, error) {
	r, err := a.report(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now() // one reading, so that no worker seems older than its master
	status := &admin.Status{
		PID: os.Getpid(), Program: programPath, State: r.state,
		Started: a.began, Age: ageOf(a.began, now), Workers: make([]admin.Worker, len(r.workers)),
	}
	status.Crashes, status.Reloads = worker.Restarts()
	for _, addr := range a.master.addrs {
		status.Addresses = append(status.Addresses, addr.String())
	}
	for i, w := range r.workers {
		status.Workers[i] = describeWorker(w, now)
	}
	return status, nil
}

func describeWorker(w reportedWorker, now time.Time) admin.Worker {
	p := w.process.(*osProcess)
	described := admin.Worker{Slot: w.slot, PID: p.pid(), State: w.state, Age: ageOf(p.began, now)}
	if b := stats.Of(p.member); b != nil && b.Counts() {
		described.Connections = new(b.Connections())
		described.Requests = new(b.Requests())
	}
	if size, known := p.member.ResidentBytes(); known {
		described.Memory = &size
	}
	return described
}

func ageOf(began, now time.Time) float64 { return float64(now.Sub(began).Milliseconds()) / 1000 }

func (a *adminServer) profile(ctx context.Context, request admin.Request) ([]byte, error) {
	if request.Duration < 0 || request.Duration > admin.MaxProfileDuration {
		return nil, errors.New("a profile may run for up to " + admin.MaxProfileDuration.String())
	}
	r, err := a.report(ctx)
	if err != nil {
		return nil, err
	}
	for _, w := range r.workers {
		if w.pid() == request.PID {
			return w.process.(*osProcess).fetchProfile(ctx, request.Profile, request.Duration)
		}
	}
	return nil, fmt.Errorf("pid %d is no worker of this master", request.PID)
}
