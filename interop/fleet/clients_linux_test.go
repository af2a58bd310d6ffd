package fleet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 20 * time.Second

// writeIdentity writes a certificate and its key into one file.
func writeIdentity(t *testing.T, path string) *x509.CertPool {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(balancer)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...)
	check(t, os.WriteFile(path, text, 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return roots
}

// A client has one address, and one way through the balancer.
type client struct {
	ip, scheme string
	major      int
	keepAlive  bool
	transport  *http.Transport
}

func (c client) String() string {
	return fmt.Sprintf("%s over %s, HTTP/%d, keep-alive %v", c.ip, c.scheme, c.major, c.keepAlive)
}

// clientsAt returns a client for each way.
func clientsAt(ip string, roots *x509.CertPool, keepAlive bool) []client {
	clients := []client{{scheme: "http", major: 1}, {scheme: "https", major: 1}, {scheme: "https", major: 2}}
	for i := range clients {
		c := &clients[i]
		c.ip, c.keepAlive, c.transport = ip, keepAlive, &http.Transport{
			DialContext:     (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}).DialContext,
			TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: c.major == 2, DisableKeepAlives: !keepAlive,
		}
	}
	return clients
}

type answer struct {
	status     int
	node, body string
}

// post makes a request that net/http does not send again once it may have arrived.
// Each claims to come from elsewhere.
func (c client) post(path string) (answer, error) {
	req, err := http.NewRequest(http.MethodPost, c.scheme+"://"+balancer+path, nil)
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("X-Forwarded-For", "203.0.113.7")
	resp, err := (&http.Client{Transport: c.transport, Timeout: patience}).Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.ProtoMajor != c.major {
		err = fmt.Errorf("the answer came over %s", resp.Proto)
	}
	return answer{resp.StatusCode, resp.Header.Get("Node"), strings.TrimSpace(string(body))}, err
}
