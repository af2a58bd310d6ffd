package main

import "testing"

func TestParseH2load(t *testing.T) {
	for output, want := range map[string]int64{
		"requests: 90 total, 99 started, 90 done, 90 succeeded, 0 failed, 0 errored, 0 timeout\n":  90,
		"requests: 90 total, 99 started, 90 done, 80 succeeded, 10 failed, 0 errored, 0 timeout\n": 0,
		"requests: 0 total, 0 started, 0 done, 0 succeeded, 0 failed, 0 errored, 0 timeout\n":      0,
		"starting benchmark...\n": 0,
	} {
		if got, err := parseH2load(output); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %d, %v", output, got, err)
		}
	}
}
