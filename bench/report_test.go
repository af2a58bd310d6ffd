package main

import (
	"testing"
	"time"
)

func TestReport(t *testing.T) {
	turn := func(cost float64) sample {
		return sample{cost: cost, allocs: 0.5, loads: []wrkResult{
			{rate: 1000, p99: 2 * time.Millisecond}, {rate: 200, p99: 30 * time.Millisecond},
		}}
	}
	w := workload{name: "two", meter: cpuMeter, countAllocs: true, loads: []load{{hello, 1}, {app, 1}}}
	got := report([]result{
		{w, []series{
			{"a", []sample{turn(1000), turn(2000), turn(4000)}},
			{"b", []sample{turn(2000), failedTurn, turn(4000)}},
		}},
		{workload{name: "idle", meter: idleMeter}, []series{
			{"a", []sample{{cost: 1234567}}},
			{"b", []sample{failedTurn}},
		}},
	})
	const want = `
| workload | server | CPU ns/request | CPU ratio (quartiles) | requests/s |                  p99 ms | allocations/request |
| -------- | ------ | -------------: | --------------------: | ---------: | ----------------------: | ------------------: |
| two      | a      |          2,000 |                     1 |      1,200 | hello 2.000, app 30.000 |                0.50 |
| two      | b      |          3,000 |      1.50 (1.25–1.75) |      1,200 | hello 2.000, app 30.000 |                0.50 |

| workload | server | bytes/connection | memory ratio (quartiles) |
| -------- | ------ | ---------------: | -----------------------: |
| idle     | a      |        1,234,567 |                        1 |
| idle     | b      |                – |                        – |

These runs had errors and did not count:

- two, b, round 2: read 3
- idle, b, round 1: read 3
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
