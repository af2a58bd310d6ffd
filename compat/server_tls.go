package fasthttp

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/tinehttp/tine"
)

// AppendCert adds a certificate chain and its key, from PEM files, to TLSConfig.
func (s *Server) AppendCert(certFile, keyFile string) error {
	return s.appendCert(tls.LoadX509KeyPair(certFile, keyFile))
}

// AppendCertEmbed is AppendCert with the PEM text in place of file names.
func (s *Server) AppendCertEmbed(certData, keyData []byte) error {
	return s.appendCert(tls.X509KeyPair(certData, keyData))
}

func (s *Server) appendCert(certificate tls.Certificate, err error) error {
	if err != nil {
		return fmt.Errorf("cannot load TLS key pair: %w", err)
	}
	s.editTLS(func(config *tls.Config) { config.Certificates = append(config.Certificates, certificate) })
	return nil
}

// NextProto offers the protocol key in TLS handshakes, and has nph serve the
// connections that choose it. Call it before the server starts.
func (s *Server) NextProto(key string, nph ServeHandler) {
	s.editTLS(func(config *tls.Config) {
		if s.nextProtos == nil {
			s.nextProtos = make(map[string]ServeHandler)
		}
		s.nextProtos[key] = nph
		config.NextProtos = append(config.NextProtos, key)
	})
}

func (s *Server) editTLS(edit func(*tls.Config)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.TLSConfig == nil {
		s.TLSConfig = new(tls.Config)
	}
	edit(s.TLSConfig)
}

type tlsLike interface {
	net.Conn
	Handshake() error
	ConnectionState() tls.ConnectionState
}

// A lazyTLS leaves the handshake to its first read. Test helpers pass ServeConn a
// connection that only claims to be TLS, and fails a handshake that is asked for.
type lazyTLS struct{ tlsLike }

func (lazyTLS) Handshake() error { return nil }

// serveNextProto serves and closes a new connection, if it chooses a protocol of NextProto.
func (s *Server) serveNextProto(conn net.Conn) {
	secure, ok := conn.(tlsLike)
	if lazy, isLazy := conn.(lazyTLS); isLazy {
		secure = lazy.tlsLike
	}
	if !ok || secure.Handshake() != nil { // the engine meets the same error
		return
	}
	if serve := s.nextProtos[secure.ConnectionState().NegotiatedProtocol]; serve != nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Time{}) // a closed connection fails serve too
		if err := serve(conn); err != nil && s.LogAllErrors {
			(*serverLogger)(s).Printf("error when serving connection %v<->%v: %v", conn.LocalAddr(), conn.RemoteAddr(), err)
		}
	}
}

// tlsEngine offers HTTP/2 only on request: handlers that were written for HTTP/1
// hijack, and write to ctx.Conn.
func (s *Server) tlsEngine() (*tine.Server, *run) {
	s.mu.Lock()
	config := s.TLSConfig.Clone()
	s.mu.Unlock()
	if config == nil {
		config = new(tls.Config)
	}
	if listed := config.NextProtos; len(listed) > 0 && !slices.Contains(listed, "http/1.1") {
		config.NextProtos = append(slices.Clip(listed), "http/1.1")
	}
	return s.engine(config)
}

// ServeTLS is Serve over TLS, with a certificate chain and its key from PEM files.
// Both names may be empty if TLSConfig provides the certificates.
func (s *Server) ServeTLS(ln net.Listener, certFile, keyFile string) error {
	engine, r := s.tlsEngine()
	return r.await(func() error { return engine.ServeTLS(s.tuned(ln), certFile, keyFile) })
}

// ServeTLSEmbed is ServeTLS with the PEM text in place of file names.
func (s *Server) ServeTLSEmbed(ln net.Listener, certData, keyData []byte) error {
	engine, r := s.tlsEngine()
	return r.await(func() error { return engine.ServeTLSEmbed(s.tuned(ln), certData, keyData) })
}
