package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// opensslConfig lets wrk offer one version and one cipher, which every server must then use.
const opensslConfig = `openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
MinProtocol = TLSv1.3
Ciphersuites = TLS_AES_128_GCM_SHA256
`

// A tlsSetup is the one certificate of all the servers, and their clients' settings.
type tlsSetup struct {
	certFile, keyFile string
	opensslFile       string
	client            *tls.Config
}

func newTLSSetup(dir string) (tlsSetup, error) {
	const host = "localhost"
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tlsSetup{}, err
	}
	template := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7)}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tlsSetup{}, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	s := tlsSetup{
		certFile:    filepath.Join(dir, "cert.pem"),
		keyFile:     filepath.Join(dir, "key.pem"),
		opensslFile: filepath.Join(dir, "openssl.cnf"),
		client: &tls.Config{
			ServerName:       host,
			RootCAs:          x509.NewCertPool(),
			MinVersion:       tls.VersionTLS13,
			CurvePreferences: []tls.CurveID{tls.X25519}, // one that every server has
		},
	}
	s.client.RootCAs.AppendCertsFromPEM(certPEM)
	return s, errors.Join(
		os.WriteFile(s.certFile, certPEM, 0o600),
		os.WriteFile(s.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600),
		os.WriteFile(s.opensslFile, []byte(opensslConfig), 0o600),
	)
}
