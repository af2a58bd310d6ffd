package limit

// TryReserveUnsent charges ahead what Wait.Begin would for a response of n bytes, if there
// is room or room can be made. It is for a response that can still be refused.
func (r *Reservation) TryReserveUnsent(n int64) bool {
	if r.account.held.Load()+n <= Allowance || r.closed.Load() {
		return true
	}
	b := r.account.lock()
	defer b.mu.Unlock()
	b.endDraft(r)
	d := demand{reservation: r, bytes: max(n-r.unsent, 0), least: forAny, strict: true}
	if !b.grant(&d, true) {
		return false
	}
	r.known.Store(true)
	r.unsent += d.bytes
	return true
}

// ChargeUnsent has r hold at least n bytes for its response until its release, whatever the limit.
func (r *Reservation) ChargeUnsent(n int64) {
	if r.account.held.Load()+n <= Allowance || r.closed.Load() {
		return
	}
	b := r.account.lock()
	defer b.mu.Unlock()
	b.endDraft(r)
	b.chargeUnsent(r, n)
}

// ChargeDraft is ChargeUnsent for a response that a handler is still writing. That keeps
// other requests from starting, but evicts none: it is no client's doing.
func (r *Reservation) ChargeDraft(n int64) {
	if r == nil || r.closed.Load() {
		return
	}
	b := r.account.lock()
	defer b.mu.Unlock()
	before := b.Used()
	b.chargeUnsent(r, n)
	growth := max(b.Used()-before, 0)
	r.draft += growth
	b.drafts += growth
}

// DropUnsent gives back what r holds for its response, whose buffer has been given up.
func (r *Reservation) DropUnsent() {
	if r == nil || r.closed.Load() {
		return
	}
	b := r.Budget()
	b.mu.Lock()
	b.endDraft(r)
	delete(b.shared, r.shared)
	n := min(r.unsent, r.Held())
	r.unsent, r.shared = 0, nil
	b.mu.Unlock()
	r.Shrink(n)
}

// endDraft needs b.mu.
func (b *Budget) endDraft(r *Reservation) {
	b.drafts -= r.draft
	r.draft = 0
}

// chargeUnsent needs b.mu.
func (b *Budget) chargeUnsent(r *Reservation, n int64) {
	r.known.Store(true)
	if n > r.unsent {
		b.charge(r, n-r.unsent)
		r.unsent = n
	}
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
