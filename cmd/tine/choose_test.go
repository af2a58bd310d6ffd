//go:build unix

package main

import (
	"slices"
	"testing"
)

func TestAddressesAsPeopleWriteThem(t *testing.T) {
	targets := []string{
		":80", "localhost:80", "LocalHost:80", "127.0.0.1:80", "http://127.0.0.1:80/", "0.0.0.0:80", "[::1]:80", "192.0.2.1:80",
		"/run/a.sock", "/run/../run/a.sock", "", ":8080", "elsewhere:80",
	}
	for bound, want := range map[string][]string{
		"127.0.0.1:80": targets[:5],
		"[::]:80":      targets[:7],
		"192.0.2.1:80": {":80", "192.0.2.1:80"},
		"/run/a.sock":  targets[8:10],
	} {
		for _, target := range targets {
			if got := namesAddress(target, bound); got != slices.Contains(want, target) {
				t.Errorf("%q names %s: %v", target, bound, got)
			}
		}
	}
}
