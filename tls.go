package tine

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/tinehttp/tine/internal/fields"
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
	if s.Dialect == nil {
		config.NextProtos = offeredProtocols(config.NextProtos)
	}
	return config, nil
}

const protocolHTTP2 = "h2"

// offeredProtocols puts the server's own protocols ahead of any others that the user lists.
func offeredProtocols(listed []string) []string {
	protocols := []string{protocolHTTP2, "http/1.1", "http/1.0"}
	if slices.Contains(listed, "http/1.1") && !slices.Contains(listed, protocolHTTP2) {
		protocols = protocols[1:]
	}
	for _, protocol := range listed {
		if !slices.Contains(protocols, protocol) {
			protocols = append(protocols, protocol)
		}
	}
	return protocols
}

// tlsConn is a *tls.Conn, or a wrapper that passes these methods on.
type tlsConn interface {
	Handshake() error
	ConnectionState() tls.ConnectionState
}

// bare returns the connection beneath TLS and any PROXY header.
func bare(conn net.Conn) net.Conn { return withoutPreamble(beneathTLS(conn)) }

func beneathTLS(conn net.Conn) net.Conn {
	if hijacked, ok := conn.(*hijackedConn); ok {
		conn = hijacked.Conn
	}
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if t, ok := conn.(*carrier); ok {
		conn = t.Conn
	}
	return conn
}

const plainOnTLSPort = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n" +
	"received plain HTTP on a port that speaks TLS\n"

// handshake runs under the read deadline that the caller has set.
func (c *connection) handshake() (err error) {
	defer func() {
		if value := recover(); value != nil { // in a callback of the tls.Config
			err = c.logPanic(value)
		}
	}()
	_ = c.conn.SetWriteDeadline(c.service.clock.deadline(c.idleUntil)) // a closed connection fails the handshake too
	if c.carrier != nil {
		c.carrier.handshakeDue.Store(int64(c.idleUntil))
		defer c.carrier.handshakeDue.Store(0)
	}
	err = c.conn.(tlsConn).Handshake()
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && record.Conn != nil && fields.IsTokenByte(record.RecordHeader[0]) {
		plain := bare(record.Conn)
		_, _ = io.WriteString(plain, plainOnTLSPort) // a courtesy before the close
		briefLinger.discard(plain, func(p []byte, deadline time.Time) (int, error) {
			_ = plain.SetReadDeadline(deadline)
			return plain.Read(p)
		})
	}
	if err != nil {
		return fmt.Errorf("tine: TLS handshake: %w", err)
	}
	if c.carrier != nil {
		c.carrier.ownDeadline(c.idleUntil, 0)
	}
	// A drain gives the request a grace of its own.
	c.idleUntil = max(c.opened+c.service.headTimeout, c.service.answerDue())
	return nil
}
