package tine

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/socket"
	"github.com/tinehttp/tine/internal/stats"
)

const (
	// maxSpareDescriptors is how many are left for handlers' files and connections, or an
	// eighth of all if that is less.
	maxSpareDescriptors = 1024

	minSheddingPause = 50 * time.Millisecond
)

// A shedder closes connections when descriptors run short.
type shedder struct {
	above     atomic.Int64 // the open connections above which it starts
	running   atomic.Bool
	exhausted atomic.Bool // an accept has failed, although the connections may be few
}

func (sh *shedder) readLimit() int64 {
	descriptors := socket.MaxDescriptors()
	above := max(descriptors-min(descriptors/8, maxSpareDescriptors), 1)
	sh.above.Store(above)
	return above
}

// shedIfCrowded follows each new connection.
func (svc *service) shedIfCrowded() {
	if svc.ln != nil && int64(svc.stats.Open()) > svc.shedder.above.Load() {
		svc.startShedding()
	}
}

func (svc *service) startShedding() {
	if svc.shedder.running.Swap(true) {
		return
	}
	go func() {
		defer svc.shedder.running.Store(false)
		for more := true; more; {
			more = svc.shed()
		}
	}()
}

// shed closes one batch, and reports whether to look again.
func (svc *service) shed() bool {
	exhausted := svc.shedder.exhausted.Swap(false)
	open, above := int64(svc.stats.Open()), svc.shedder.readLimit()
	if open <= above && !exhausted {
		return false
	}
	began := time.Now()
	// Looking at every connection takes time, so one batch makes room for a while. Running
	// handlers are spared if it is not connections that have taken the descriptors.
	chosen, total := svc.chooseToShed(int(max(open-above, 0)+open/64+1), exhausted && open > above/4)
	closed := 0
	svc.visitConnections(func(c *connection, socket net.Conn) {
		if activity, ok := chosen[c.id]; ok && c.shed(socket, activity) {
			svc.stats.Refused(stats.Descriptors)
			closed++
		}
	})
	if closed > 0 {
		svc.complain("tine: descriptors are running short: closing idle and slow connections")
	}
	select {
	case <-time.After(max(10*time.Since(began), minSheddingPause)):
		return total > 0
	case <-svc.begun.Done():
		return false
	}
}

// chooseToShed returns up to n connections by their IDs, and how many there are in all.
func (svc *service) chooseToShed(n int, lastResort bool) (chosen map[uint64]limit.Activity, total int) {
	var all []limit.Connection
	var ids []uint64
	var sockets []net.Conn
	svc.visitConnections(func(c *connection, socket net.Conn) {
		described := c.describe()
		if known := c.remote.Load(); known != nil {
			described.IP, socket = limit.Network(ipOfAddr(*known)), nil
		}
		all, ids, sockets = append(all, described), append(ids, c.id), append(sockets, socket)
	})
	for i, socket := range sockets {
		if socket != nil { // only now, since a wrapper's RemoteAddr may block
			all[i].IP = limit.Network(ipOfAddr(socket.RemoteAddr()))
		}
	}
	chosen = map[uint64]limit.Activity{}
	for _, i := range limit.ChooseToClose(all, n, lastResort) {
		chosen[ids[i]] = all[i].Activity
	}
	return chosen, len(all)
}

// visitConnections calls visit for each connection, with what lies beneath its TLS and its
// PROXY header. Other goroutines go on serving them.
func (svc *service) visitConnections(visit func(c *connection, socket net.Conn)) {
	svc.loops.visit(visit)
	svc.crew.mu.Lock()
	defer svc.crew.mu.Unlock()
	for p := range svc.crew.members {
		if p.conn != nil {
			visit(&p.connection, bare(p.conn))
		}
	}
}

// describe leaves out the address.
func (c *connection) describe() limit.Connection {
	return c.describeAt(c.status.load())
}

func (c *connection) describeAt(status statusWord) limit.Connection {
	now := c.service.clock.exact()
	if status.isMultiplexed() {
		activity, since := c.mux.frames.Activity()
		return limit.Connection{Activity: activity, Age: now - since}
	}
	return limit.Connection{Activity: status.activity(), Age: status.age(now)}
}

// shed closes the connection if it still does what it was chosen for.
func (c *connection) shed(socket net.Conn, chosenAs limit.Activity) bool {
	status := c.status.load()
	switch described := c.describeAt(status); {
	case described.Activity != chosenAs || !described.IsStale():
		return false
	case chosenAs != limit.Idle:
		resetAndClose(socket)
	case status.isMultiplexed():
		c.mux.frames.CloseToNewStreams()
	case c.status.claim(status):
		socket.Close()
	default:
		return false
	}
	return true
}

func resetAndClose(socket net.Conn) {
	if tcp, ok := socket.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0) // a plain close will have to do
	}
	socket.Close()
}
