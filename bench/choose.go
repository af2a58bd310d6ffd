package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// An entry is a row of the table of workloads or of servers.
type entry interface {
	// names returns the entry's own name, and that of its group if it has one.
	names() (own, group string)
}

// choose returns the entries that a comma-separated list names, once each and in the list's order.
// A name may hold wildcards.
func choose[E entry](table []E, list string) ([]E, error) {
	var chosen []E
	var taken []string
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		name = strings.TrimSpace(name)
		known := false
		for _, e := range table {
			own, group := e.names()
			matches, _ := path.Match(name, own) // a malformed pattern matches nothing
			if name != "all" && !matches && (group == "" || name != group) {
				continue
			}
			known = true
			if !slices.Contains(taken, own) {
				chosen = append(chosen, e)
				taken = append(taken, own)
			}
		}
		if !known {
			return nil, fmt.Errorf("unknown name %q; choose from %s", name, listNames(table))
		}
	}
	return chosen, nil
}

func listNames[E entry](table []E) string {
	names := make([]string, len(table))
	for i, e := range table {
		names[i], _ = e.names()
	}
	return strings.Join(names, ", ")
}
