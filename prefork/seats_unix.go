//go:build unix

package prefork

import (
	"fmt"
	"sync"

	"github.com/tinehttp/tine/internal/worker"
)

// seats is the master's hand on the roster. Only the loop takes seats; the
// goroutine that reaps a worker frees them.
type seats struct {
	mu       sync.Mutex
	roster   *worker.Roster
	rosterFD int
	holders  map[int]int // pids by seat
}

func openSeats() (*seats, error) {
	roster, fd, err := worker.KeepRoster()
	return &seats{roster: roster, rosterFD: fd, holders: map[int]int{}}, err
}

// freeSeat returns the lowest, which keeps the shared tables short.
func (s *seats) freeSeat() (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for seat := 1; seat < worker.MaxSeats; seat++ {
		if s.holders[seat] == 0 {
			return seat, nil
		}
	}
	return 0, fmt.Errorf("%d workers are running or draining, which is the limit", worker.MaxSeats-1)
}

func (s *seats) seat(m worker.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders[m.Seat] = m.PID
	s.roster.Set(m)
}

// update does nothing for a worker that has left.
func (s *seats) update(m worker.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders[m.Seat] == m.PID {
		s.roster.Set(m)
	}
}

func (s *seats) unseat(seat int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.holders, seat)
	s.roster.Clear(seat)
}

func (s *seats) markStopping() { s.roster.MarkStopping() }
func (s *seats) countCrash()   { s.roster.CountCrash() }
func (s *seats) countReload()  { s.roster.CountReload() }
