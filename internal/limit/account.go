package limit

import (
	"net/netip"
	"sync"
	"sync/atomic"
)

// A Client tells an account whom it is for.
type Client interface {
	// ClientIP returns the client's address, or the zero Addr if it has none.
	ClientIP() netip.Addr
}

// An Account is what one connection holds. Once it holds nothing, it may serve another.
type Account struct {
	budget *Budget
	client Client
	held   atomic.Int64 // by all its reservations

	// These are guarded by Budget.mu.
	ip       netip.Addr
	address  *address // nil while nothing counts
	counted  int64    // of held, what counts towards the budget
	handlers int64    // that are tracked
}

// Init ties an unused account to its budget.
func (a *Account) Init(budget *Budget, client Client) { a.budget, a.client = budget, client }

// lock takes the budget's lock, for a change that may make the account count.
func (a *Account) lock() *Budget {
	ip := Network(a.client.ClientIP())
	a.budget.mu.Lock()
	a.ip = ip
	return a.budget
}

// Network returns the address that stands for all those which ip's owner can take at
// will: ip itself in IPv4, and its first 64 bits in IPv6.
func Network(ip netip.Addr) netip.Addr {
	ip = ip.Unmap()
	if !ip.Is6() {
		return ip
	}
	return netip.PrefixFrom(ip, 64).Masked().Addr()
}

// An address is what the connections of one client address hold together.
type address struct {
	ip          netip.Addr
	accounts    int
	bytes       int64
	handlers    int64
	connections int64 // that have handlers
}

// An addressTable has an entry for each address of which something counts.
type addressTable struct {
	entries map[netip.Addr]*address
	spares  sync.Pool

	handlers     int64
	withHandlers int64 // addresses
}

// join gives a its address, unless it has one.
func (t *addressTable) join(a *Account) {
	if a.address != nil {
		return
	}
	entry := t.entries[a.ip]
	if entry == nil {
		entry = t.add(a.ip)
	}
	entry.accounts++
	a.address = entry
}

func (t *addressTable) add(ip netip.Addr) *address {
	entry, _ := t.spares.Get().(*address)
	if entry == nil {
		entry = new(address)
	}
	if t.entries == nil {
		t.entries = make(map[netip.Addr]*address)
	}
	entry.ip = ip
	t.entries[ip] = entry
	return entry
}

func (t *addressTable) leaveIfEmpty(a *Account) {
	entry := a.address
	if entry == nil || a.counted > 0 || a.handlers > 0 {
		return
	}
	a.address = nil
	entry.accounts--
	if entry.accounts == 0 {
		delete(t.entries, entry.ip)
		t.spares.Put(entry)
	}
}

// addHandlers changes a's handlers by one, up or down. a has joined.
func (t *addressTable) addHandlers(a *Account, change int64) {
	entry := a.address
	entry.connections += countChange(a.handlers, change)
	t.withHandlers += countChange(entry.handlers, change)
	a.handlers += change
	entry.handlers += change
	t.handlers += change
}

// countChange returns how the number of holders changes when one's holding does.
func countChange(held, change int64) int64 { return min(held+change, 1) - min(held, 1) }
