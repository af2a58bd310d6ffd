package main

import (
	"strings"
	"testing"
)

func TestOptionsChooseInTheOrderGiven(t *testing.T) {
	opts, err := parseOptions([]string{"-workloads", "Idle, body,idle", "-servers", "tine,all"})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := listNames(opts.workloads), "idle, body-4k, body-1m"; got != want {
		t.Errorf("got workloads %q, want %q", got, want)
	}
	if len(opts.servers) != len(servers) || opts.servers[0].name != "tine" {
		t.Errorf("got servers %q, want all, with tine first", listNames(opts.servers))
	}
}

func TestBadOptionsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads keep,kept": `unknown name "kept"`,
		"-servers tine,":       `unknown name ""`,
		"-rounds 0":            "at least 1",
		"-duration 1500ms":     "whole number of seconds",
		"keep":                 `unexpected argument "keep"`,
	} {
		if _, err := parseOptions(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", args, err, want)
		}
	}
}
