package main

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func TestAnotherUsersMasterMustBeNamedExactly(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	m := newMachine(t)
	check(os.Chmod(m.dir, 0o755))
	check(os.Mkdir(m.runDir, 0o700))
	check(os.Chmod(m.runDir, os.ModeSticky|0o777))
	m.user = &syscall.Credential{Uid: 65534, Gid: 65534}
	other := m.app("tine")
	m.user = nil
	_, port, _ := net.SplitHostPort(other.addr)

	m.tine("status").expect(0, other.addr)
	for _, args := range [][]string{{"stop"}, {"reload"}, {"stop", ":" + port}, {"reload", "localhost:" + port}} {
		m.tine(args...).expect(1, "another user's master must be named", other.pid(), "user 65534")
	}
	own := m.app("tine")
	m.tine("stop").expect(0, "stopped master "+own.pid())
	m.tine("reload", other.addr).expect(0)
	m.tine("stop", other.pid()).expect(0)
}

func TestExactAddresses(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{":80", "[::]:80"}: true, {":80", "0.0.0.0:80"}: true, {"[::]:80", "[::]:80"}: true, {"/run/a", "/run/a"}: true,
		{":80", "127.0.0.1:80"}: false, {"localhost:80", "[::]:80"}: false, {":8", "[::]:80"}: false, {"a.sock", "a.sock"}: false,
	} {
		if got := isAddress(pair[0], pair[1]); got != want {
			t.Errorf("%q is %s: %v", pair[0], pair[1], got)
		}
	}
}
