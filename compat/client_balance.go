package fasthttp

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultLBClientTimeout is what zero stands for in LBClient.Timeout.
const DefaultLBClientTimeout = time.Second

// A failure counts as a pending request for penaltyTime, up to maxPenalty of them.
const (
	penaltyTime = 3 * time.Second
	maxPenalty  = 300
)

// A BalancingClient is one of the clients of an LBClient.
type BalancingClient interface {
	DoDeadline(req *Request, resp *Response, deadline time.Time) error
	PendingRequests() int
}

// LBClient gives each request to the client with the fewest pending requests and recent
// failures, and among equals to the one that has had the fewest. Its methods may be
// called concurrently. It must not be copied.
type LBClient struct {
	// HealthCheck reports whether a call went well. Nil means that it had no error.
	HealthCheck func(req *Request, resp *Response, err error) bool
	// Clients are read at first use. AddClient and RemoveClients leave the field alone.
	Clients []BalancingClient
	// Timeout limits Do. Zero means DefaultLBClientTimeout, or the request's own if that is longer.
	Timeout time.Duration

	once     sync.Once
	mu       sync.RWMutex
	backends []*backend
}

type backend struct {
	BalancingClient
	penalty atomic.Int32
	total   atomic.Uint64
}

func (cc *LBClient) adopt() {
	for _, c := range cc.Clients {
		cc.backends = append(cc.backends, &backend{BalancingClient: c})
	}
}

// AddClient adds c, and returns the number of clients.
func (cc *LBClient) AddClient(c BalancingClient) int {
	cc.once.Do(cc.adopt)
	cc.mu.Lock()
	defer cc.mu.Unlock()
	cc.backends = append(cc.backends, &backend{BalancingClient: c})
	return len(cc.backends)
}

// RemoveClients removes the clients for which rc is true, and returns the number left.
func (cc *LBClient) RemoveClients(rc func(BalancingClient) bool) int {
	cc.once.Do(cc.adopt)
	cc.mu.Lock()
	defer cc.mu.Unlock()
	cc.backends = slices.DeleteFunc(cc.backends, func(b *backend) bool { return rc(b.BalancingClient) })
	return len(cc.backends)
}

// Do is DoTimeout with Timeout.
func (cc *LBClient) Do(req *Request, resp *Response) error {
	byDefault := DefaultLBClientTimeout
	if req != nil { // a BalancingClient may need none
		byDefault = max(byDefault, req.GetTimeOut())
	}
	return cc.DoTimeout(req, resp, positiveOr(cc.Timeout, byDefault))
}

// DoTimeout is DoDeadline with a deadline from now.
func (cc *LBClient) DoTimeout(req *Request, resp *Response, timeout time.Duration) error {
	return cc.DoDeadline(req, resp, time.Now().Add(timeout))
}

// DoDeadline calls the least loaded client. After a failure it tries no other.
func (cc *LBClient) DoDeadline(req *Request, resp *Response, deadline time.Time) error {
	b := cc.leastLoaded()
	if b == nil {
		return ErrNoAvailableClients
	}
	b.total.Add(1)
	err := b.DoDeadline(req, resp, deadline)
	healthy := err == nil
	if cc.HealthCheck != nil {
		healthy = cc.HealthCheck(req, resp, err)
	}
	if !healthy {
		b.penalise()
	}
	return err
}

func (b *backend) penalise() {
	if b.penalty.Add(1) > maxPenalty {
		b.penalty.Add(-1)
		return
	}
	time.AfterFunc(penaltyTime, func() { b.penalty.Add(-1) })
}

func (cc *LBClient) leastLoaded() (best *backend) {
	cc.once.Do(cc.adopt)
	cc.mu.RLock()
	defer cc.mu.RUnlock()
	least := 0
	for _, b := range cc.backends {
		load := b.PendingRequests() + int(b.penalty.Load())
		if best == nil || load < least || (load == least && b.total.Load() < best.total.Load()) {
			best = b
			least = load
		}
	}
	return best
}
