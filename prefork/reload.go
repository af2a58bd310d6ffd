package prefork

import (
	"fmt"
	"slices"
	"time"
)

// queueReload lets all who ask during one reload share the next. Each must get a
// release that was opened after it asked.
func (s *supervisor) queueReload(e reloadAsked) {
	if s.stopping || s.leaving() {
		answerAll([]reloadAsked{e}, ErrNotRunning)
	} else if e.done != nil || len(s.forReload) == 0 {
		s.forReload = append(s.forReload, e)
	}
}

func answerAll(asked []reloadAsked, err error) {
	for _, e := range asked {
		if e.done != nil {
			e.done(err)
		}
	}
}

func (s *supervisor) advanceReload() {
	if s.next != nil && s.next.allServe() {
		s.commitReload()
	}
	s.trimOld()
	if s.next == nil && len(s.forReload) > 0 && len(s.old) <= s.maxOld {
		s.beginReload()
	}
}

func (s *supervisor) beginReload() {
	s.inReload, s.forReload = s.forReload, nil
	s.host.publish(reloading, "reloading")
	r, err := s.host.openRelease()
	if err == nil {
		s.next = &generation{release: r, slots: make([]slot, len(s.current.slots))}
	}
	for i := 0; err == nil && i < len(s.current.slots); i++ {
		err = s.start(s.next, i)
	}
	if err != nil {
		s.failReload(err)
	}
}

func (s *supervisor) commitReload() {
	old := s.current
	s.current, s.next = s.next, nil
	s.log.always("reloaded: pids %v serve, and %v drain", pids(s.current.servingWorkers()), pids(s.workersOf(old)))
	s.host.countReload()
	s.retireAll(old)
	s.endReload(nil, "serving")
}

func (s *supervisor) failReload(cause error) {
	err := fmt.Errorf("reload failed, and the old workers stay: %w", cause)
	s.log.always("%v", err)
	if s.next != nil {
		s.retireAll(s.next) // those that came to serve have taken requests
		s.next = nil
	}
	s.endReload(err, err.Error())
}

func (s *supervisor) endReload(err error, status string) {
	if s.announced {
		s.host.publish(ready, status)
	}
	answerAll(s.inReload, err)
	s.inReload = nil
}

// cancelReloads leaves the new workers for stop to dismiss.
func (s *supervisor) cancelReloads() {
	if s.next != nil {
		s.next.release.close()
	}
	answerAll(append(s.inReload, s.forReload...), ErrNotRunning)
	s.next, s.inReload, s.forReload = nil, nil, nil
}

func (s *supervisor) retireAll(g *generation) {
	for _, slot := range g.slots {
		if slot.worker != nil {
			s.retire(slot.worker)
		}
	}
	g.release.close()
	g.lingersAt = s.now.Add(s.grace)
	s.old = append(s.old, g)
}

// trimOld hurries the oldest generations when too many linger. One counts only
// after a grace period, so that a burst of reloads does not cut a long request.
func (s *supervisor) trimOld() {
	s.old = slices.DeleteFunc(s.old, func(g *generation) bool { return len(s.workersOf(g)) == 0 })
	lingering := 0
	for _, g := range slices.Backward(s.old) {
		if s.due(g.lingersAt) {
			g.lingersAt, g.lingering = time.Time{}, true
		}
		if g.lingering {
			lingering++
		}
		if lingering <= s.maxOld {
			continue
		}
		for _, c := range s.workersOf(g) {
			if c.state == retired {
				s.log.printf("%v has %v left to drain: more than %d old generations linger", c, s.grace, s.maxOld)
				s.dismiss(c)
			}
		}
	}
}

func (s *supervisor) workersOf(g *generation) []*child {
	return slices.DeleteFunc(slices.Clone(s.children), func(c *child) bool { return c.generation != g })
}
