package tine

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
)

// ListenAndServeTLS is ListenAndServe over TLS; see ServeTLS.
func (s *Server) ListenAndServeTLS(addr, certFile, keyFile string) error {
	ln, err := listen(addr)
	if err != nil {
		return err
	}
	return s.ServeTLS(ln, certFile, keyFile)
}

// ListenAndServeTLSEmbed is ListenAndServe over TLS; see ServeTLSEmbed.
func (s *Server) ListenAndServeTLSEmbed(addr string, certData, keyData []byte) error {
	ln, err := listen(addr)
	if err != nil {
		return err
	}
	return s.ServeTLSEmbed(ln, certData, keyData)
}

// ServeTLS is Serve over TLS, with a certificate chain and a key from PEM files.
// Both names may be empty if TLSConfig provides the certificates.
func (s *Server) ServeTLS(ln net.Listener, certFile, keyFile string) error {
	if certFile == "" && keyFile == "" {
		return s.serveTLS(ln, nil)
	}
	return s.serveTLS(ln, func() (tls.Certificate, error) { return tls.LoadX509KeyPair(certFile, keyFile) })
}

// ServeTLSEmbed is ServeTLS with the PEM text in place of file names.
func (s *Server) ServeTLSEmbed(ln net.Listener, certData, keyData []byte) error {
	if len(certData) == 0 && len(keyData) == 0 {
		return s.serveTLS(ln, nil)
	}
	return s.serveTLS(ln, func() (tls.Certificate, error) { return tls.X509KeyPair(certData, keyData) })
}

func (s *Server) serveTLS(ln net.Listener, load func() (tls.Certificate, error)) error {
	config, err := s.tlsConfig(load)
	if err != nil {
		ln.Close()
		return err
	}
	return s.serve(ln, config)
}

func (s *Server) tlsConfig(load func() (tls.Certificate, error)) (*tls.Config, error) {
	config := s.TLSConfig.Clone()
	if config == nil {
		config = new(tls.Config)
	}
	if load != nil {
		certificate, err := load()
		if err != nil {
			return nil, fmt.Errorf("tine: load the TLS certificate: %w", err)
		}
		config.Certificates = append([]tls.Certificate{certificate}, config.Certificates...)
	}
	if len(config.Certificates) == 0 && config.GetCertificate == nil && config.GetConfigForClient == nil {
		return nil, errors.New("tine: no TLS certificate: pass one, or set it in Server.TLSConfig")
	}
	// A config that was made for net/http offers h2, which clients would then speak.
	protocols := []string{"http/1.1", "http/1.0"}
	for _, protocol := range config.NextProtos {
		if protocol != "h2" && protocol != "http/1.1" && protocol != "http/1.0" {
			protocols = append(protocols, protocol)
		}
	}
	config.NextProtos = protocols
	return config, nil
}

// tlsConn is a *tls.Conn, or a wrapper that passes these methods on.
type tlsConn interface {
	Handshake() error
	ConnectionState() tls.ConnectionState
}

// bare returns the connection beneath TLS.
func bare(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}
