package prefork

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/tinehttp/tine/internal/testcert"
	"github.com/tinehttp/tine/internal/worker"
)

func checkingClients(refuse bool) *tls.Config {
	return &tls.Config{ClientAuth: tls.RequireAnyClientCert, VerifyPeerCertificate: func([][]byte, [][]*x509.Certificate) error {
		if refuse {
			return errors.New("revoked")
		}
		return nil
	}}
}

func TestRevokedClientCannotResumeAfterAReload(t *testing.T) {
	t.Parallel()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		dir := t.TempDir()
		cert, key := certificateFiles(t, dir, "test")
		revoked := filepath.Join(dir, "revoked")
		a := serve(t, "-workers=1", "-server=tine", "-cert", cert, "-key", key, "-revoked", revoked)
		client := resumingClient()
		client.MaxVersion = version
		client.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(cert, key))}
		a.getTLS(client, a.addr, "/")
		a.crashOnlyWorker()
		if got, state := a.getTLS(client, a.addr, "/"); got != "ok" || !state.DidResume {
			t.Errorf("another worker of the release gave %q, resumed = %v", got, state.DidResume)
		}

		write(t, revoked, nil)
		a.reload("reloaded")
		a.awaitAlone(1)
		conn := tls.Client(must(net.Dial("tcp", a.addr)), client)
		_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n") // a failure shows in the answer
		if got := answer(conn); got == "ok" {
			t.Errorf("%s: the revoked client was served", tls.VersionName(version))
		}
	}
}

func TestOnlySessionsWithoutClientChecksOutliveARelease(t *testing.T) {
	certificates := []tls.Certificate{must(tls.X509KeyPair(testcert.New("test")))}
	ring := new(worker.TicketRing)
	ring.Rotate()
	for name, c := range map[string]struct {
		configure func(*tls.Config)
		want      bool
	}{
		"no checks": {func(*tls.Config) {}, true},
		"optional":  {func(config *tls.Config) { config.ClientAuth = tls.RequestClientCert }, false},
		"in a clone": {func(config *tls.Config) {
			config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
				clone := config.Clone()
				clone.ClientAuth = tls.RequireAnyClientCert
				return clone, nil
			}
		}, false},
	} {
		release := func(id uint64) *tls.Config {
			config := &tls.Config{Certificates: certificates}
			c.configure(config)
			newTicketKeys(ring, "name", id).install(config)
			return config
		}
		client := resumingClient()
		client.Certificates = certificates
		resumes(t, client, release(1))
		if within, across := resumes(t, client, release(1)), resumes(t, client, release(2)); !within || across != c.want {
			t.Errorf("%s: resumed within a release = %v, and across two = %v", name, within, across)
		}
	}
}
