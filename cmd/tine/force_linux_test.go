package main

import (
	"testing"

	"github.com/tinehttp/tine/internal/admin"
)

func TestOnlyAForcedReloadCutsARequest(t *testing.T) {
	m := newMachine(t)
	app := m.app("one old generation")
	var finishers []func()
	for i := range 2 {
		finishers = append(finishers, app.hold())
		m.tine("reload").expect(0)
		m.awaitStatus("the idle workers to exit", func(s *admin.Status) bool { return len(s.Workers) == 3+i })
	}
	m.tine("reload").expect(1, "2 old generations are still draining", "tine reload -force")
	m.tine("reload", "-force").expect(0, "reloaded")
	finishers[1]()
}
