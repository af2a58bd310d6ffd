package limit

// TryReserveUnsent charges ahead what Wait.Begin would for a response of n bytes, if there
// is room or room can be made. It is for a response that can still be refused.
func (r *Reservation) TryReserveUnsent(n int64) bool {
	if r.account.held.Load()+n <= Allowance {
		return true
	}
	b := r.account.lock()
	defer b.mu.Unlock()
	d := demand{reservation: r, bytes: max(n-r.unsent, 0), least: forAny}
	if !b.grant(&d, true) {
		return false
	}
	r.known.Store(true)
	r.unsent += d.bytes
	return true
}

// PaysFor reports whether r should be charged for the memory that begins at first, which
// many responses may share. Only one at a time is, until its release.
func (r *Reservation) PaysFor(first *byte) bool {
	b := r.Budget()
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, paid := b.shared[first]; paid || r.closed.Load() {
		return r.shared == first
	}
	if b.shared == nil {
		b.shared = make(map[*byte]struct{})
	}
	delete(b.shared, r.shared)
	b.shared[first] = struct{}{}
	r.shared = first
	r.known.Store(true)
	return true
}
