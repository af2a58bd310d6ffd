// Package fleet tests three nodes of examples/fleet behind HAProxy, with their state
// in Valkey, and checks the systemd units in deploy. It needs Linux, root or user
// namespaces, and the programs ip, nsenter, haproxy, valkey-server and systemd-analyze.
package fleet
