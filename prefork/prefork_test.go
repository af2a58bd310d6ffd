package prefork

import (
	"net/http"
	"strings"
	"testing"
)

func TestBadSettingsAreNamed(t *testing.T) {
	server := &http.Server{}
	for want, p := range map[string]*Prefork{
		"no server":           {},
		"Workers":             {server: server, Workers: -1},
		"ShutdownGracePeriod": {server: server, ShutdownGracePeriod: -1},
		`Network "udp"`:       {server: server, Network: "udp"},
	} {
		if err := p.ListenAndServe("127.0.0.1:0"); err == nil || !strings.Contains(err.Error(), want) || p.Addr() != nil {
			t.Errorf("got %v on %v, want an error about %s", err, p.Addr(), want)
		}
	}
}
