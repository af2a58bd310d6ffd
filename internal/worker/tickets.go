package worker

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"unsafe"
)

const (
	// The name carries the layout's version.
	ticketsName = "tine.tickets.1"
	// liveSecrets is how many rotations a secret lasts.
	liveSecrets = 24
)

// TicketRing holds the secrets behind TLS session tickets, in shared memory. The
// master writes each new one to a spare place before it counts it.
type TicketRing struct {
	rotations atomic.Uint64
	secrets   [liveSecrets + 1][4]atomic.Uint64
}

// Tickets returns the ring, which lasts as long as the process.
func Tickets() (*TicketRing, error) {
	region, err := OpenRegion(ticketsName, int(unsafe.Sizeof(TicketRing{})))
	if err != nil {
		return nil, err
	}
	if len(region.Bytes) < int(unsafe.Sizeof(TicketRing{})) {
		return nil, errors.New("the ticket keys have an unknown layout: restart the master")
	}
	return (*TicketRing)(unsafe.Pointer(&region.Bytes[0])), nil
}

// Rotate adds a secret and retires the oldest. Only the master calls it.
func (r *TicketRing) Rotate() {
	var secret [32]byte
	_, _ = rand.Read(secret[:]) // never fails
	place := &r.secrets[r.rotations.Load()%uint64(len(r.secrets))]
	for i := range place {
		place[i].Store(binary.LittleEndian.Uint64(secret[8*i:]))
	}
	r.rotations.Add(1)
}

// Rotations returns how often Rotate has been called.
func (r *TicketRing) Rotations() uint64 { return r.rotations.Load() }

// Secrets returns the live secrets, newest first, and the rotation that they belong to.
func (r *TicketRing) Secrets() (secrets [][32]byte, rotations uint64) {
	for {
		rotations = r.rotations.Load()
		secrets = make([][32]byte, min(rotations, liveSecrets))
		for age := range secrets {
			place := &r.secrets[(rotations-1-uint64(age))%uint64(len(r.secrets))]
			for i := range place {
				binary.LittleEndian.PutUint64(secrets[age][8*i:], place[i].Load())
			}
		}
		if r.rotations.Load() == rotations {
			return secrets, rotations
		}
	}
}
