//go:build unix

package prefork

import "testing"

func TestWorkersFollowTheMemoryLimit(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		p              *Prefork
		memory         memoryLimits
		workers, procs int
		share          int64
	}{
		"no limit":           {&Prefork{}, memoryLimits{}, 16, 1, 0},
		"a large container":  {&Prefork{}, memoryLimits{cgroup: 16000 * mib}, 16, 1, 900 * mib},
		"a small container":  {&Prefork{}, memoryLimits{cgroup: 500 * mib}, 3, 6, 150 * mib},
		"a tiny container":   {&Prefork{}, memoryLimits{cgroup: 50 * mib}, 1, 8, 45 * mib},
		"the variable alone": {&Prefork{}, memoryLimits{variable: 100 * mib}, 16, 1, 0},
		"a large variable":   {&Prefork{}, memoryLimits{1000 * mib, 400 * mib}, 2, 8, 0},
		"a small variable":   {&Prefork{}, memoryLimits{500 * mib, 50 * mib}, 3, 6, 0},
		"the variable, off":  {&Prefork{}, memoryLimits{500 * mib, memoryOff}, 3, 6, 0},
		"Workers":            {&Prefork{Workers: 10}, memoryLimits{cgroup: 500 * mib}, 10, 1, 45 * mib},
		"WorkerProcs":        {&Prefork{WorkerProcs: 1}, memoryLimits{cgroup: 500 * mib}, 3, 1, 150 * mib},
	} {
		workers, procs := c.p.size(16, c.memory)
		if share := c.memory.share(workers); workers != c.workers || procs != c.procs || share != c.share {
			t.Errorf("%s: %d workers with %d Ps and %d MiB", name, workers, procs, share/mib)
		}
	}
}

func TestGOMAXPROCSCapsTheWorkers(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	all := usableCPUs()
	for value, want := range map[string]int{"1": 1, "100000": all, "0": all, "many": all} {
		t.Setenv("GOMAXPROCS", value)
		if got := usableCPUs(); got != want {
			t.Errorf("GOMAXPROCS=%s: %d workers, want %d", value, got, want)
		}
	}
}
