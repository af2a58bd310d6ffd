package main

import (
	"strings"
	"testing"
)

func TestCeilings(t *testing.T) {
	atCeilings := func(except string, value float64) (results []result) {
		for name, count := range ceilings {
			if name == except {
				count = value
			}
			results = append(results, result{name, "", []series{turns(tine, instructions, count)}})
		}
		return results
	}
	if err := checkCeilings(atCeilings("", 0)); err != nil {
		t.Errorf("at the ceilings: %v", err)
	}
	for name, ceiling := range ceilings {
		for want, value := range map[string]float64{": a request takes": ceiling + 1, ": no count": -1} {
			if err := checkCeilings(atCeilings(name, value)); err == nil || !strings.HasPrefix(err.Error(), name+want) {
				t.Errorf("%s at %v: got error %v, want one with %q", name, value, err, want)
			}
		}
	}
	if checkCeilings(nil) == nil {
		t.Error("passed with no results")
	}
}
