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
		"-workloads keep,kept":    `unknown name "kept"`,
		"-servers tine,":          `unknown name ""`,
		"-rounds 0":               "at least 1",
		"-duration 1500ms":        "whole number of seconds",
		"-load a -save b":         "nothing to -save",
		"-ceilings -servers tine": "takes no -workloads",
		"keep":                    `unexpected argument "keep"`,
	} {
		if _, err := parseOptions(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", args, err, want)
		}
	}
}

func TestParticipants(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads nap": "tine-prefork, fasthttp-prefork",
		"-workloads nap -servers nginx,nethttp,tine":          "nethttp, tine",
		"-workloads tls -servers floor,nginx":                 "nginx",
		"-workloads memory-2x*-p4 -servers all":               "tine, tine-metrics, tine-accesslog, tine-compress, tine-nethttp, fasthttp, nethttp",
		"-workloads h2app -servers fasthttp,floor,hyper,tine": "hyper, tine",
	} {
		opts, err := parseOptions(strings.Fields(args))
		if err != nil {
			t.Fatal(err)
		}
		if got := listNames(opts.workloads[0].participants(opts.servers)); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
