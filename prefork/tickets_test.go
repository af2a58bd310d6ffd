package prefork

import (
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/tinehttp/tine/internal/testcert"
	"github.com/tinehttp/tine/internal/worker"
)

// resumes makes one connection, and reports whether it resumed a session.
func resumes(t *testing.T, client, server *tls.Config) bool {
	t.Helper()
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	near := must(net.Dial("tcp", ln.Addr().String()))
	far := must(ln.Accept())
	defer near.Close()
	go func() {
		defer far.Close()
		_, _ = tls.Server(far, server).Write([]byte{0})
	}()
	conn := tls.Client(near, client)
	must(io.ReadFull(conn, make([]byte, 1))) // the ticket comes first
	return conn.ConnectionState().DidResume
}

func resumingClient() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, ServerName: "test", ClientSessionCache: tls.NewLRUClientSessionCache(1)}
}

func TestTicketKeysRotate(t *testing.T) {
	certificates := []tls.Certificate{must(tls.X509KeyPair(testcert.New("test")))}
	ring := new(worker.TicketRing)
	rotate := func(n int) {
		for range n {
			ring.Rotate()
		}
	}
	rotate(1)
	one := &tls.Config{Certificates: certificates}
	other := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: certificates}, nil
	}}
	for _, config := range []*tls.Config{one, other} {
		newTicketKeys(ring, "name", 1).install(config)
	}
	client := resumingClient()
	resumes(t, client, one)
	rotate(23)
	if !resumes(t, client, other) {
		t.Error("a ticket did not last a day")
	}
	rotate(24)
	if resumes(t, client, one) {
		t.Error("a ticket outlived its key")
	}
}

func TestProgramsOwnTicketSettingsStand(t *testing.T) {
	withKeys := new(tls.Config)
	withKeys.SetSessionTicketKeys([][32]byte{{1}})
	for name, config := range map[string]*tls.Config{
		"keys":     withKeys,
		"old key":  {SessionTicketKey: [32]byte{1}},
		"disabled": {SessionTicketsDisabled: true},
		"own wrap": {WrapSession: withKeys.EncryptTicket},
	} {
		(&ticketKeys{}).install(config)
		if config.UnwrapSession != nil {
			t.Errorf("%s: overridden", name)
		}
	}
}
