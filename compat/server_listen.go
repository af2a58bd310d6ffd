package fasthttp

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
)

// ListenAndServe listens on an IPv4 address and calls Serve.
func (s *Server) ListenAndServe(addr string) error {
	if s.needsTuning() {
		return listenAnd(addr, s.Serve)
	}
	// The engine's own listener lets the event loop do the accepting.
	local, err := net.ResolveTCPAddr("tcp4", addr)
	if err != nil {
		return &net.OpError{Op: "listen", Net: "tcp4", Err: err}
	}
	if local.IP == nil {
		local.IP = net.IPv4zero
	}
	engine, r := s.engine(nil)
	return r.await(func() error { return engine.ListenAndServe(local.String()) })
}

func listenAnd(addr string, serve func(net.Listener) error) error {
	ln, err := net.Listen("tcp4", addr)
	if err != nil {
		return err
	}
	return serve(ln)
}

// ListenAndServeTLS listens on an IPv4 address and calls ServeTLS.
func (s *Server) ListenAndServeTLS(addr, certFile, keyFile string) error {
	return listenAnd(addr, func(ln net.Listener) error { return s.ServeTLS(ln, certFile, keyFile) })
}

// ListenAndServeTLSEmbed listens on an IPv4 address and calls ServeTLSEmbed.
func (s *Server) ListenAndServeTLSEmbed(addr string, certData, keyData []byte) error {
	return listenAnd(addr, func(ln net.Listener) error { return s.ServeTLSEmbed(ln, certData, keyData) })
}

// ListenAndServeUNIX replaces the file addr by a socket with this mode, and calls Serve.
func (s *Server) ListenAndServeUNIX(addr string, mode os.FileMode) error {
	if err := os.Remove(addr); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("make way for a Unix socket: %w", err)
	}
	ln, err := net.Listen("unix", addr)
	if err != nil {
		return err
	}
	if err := os.Chmod(addr, mode); err != nil {
		ln.Close()
		return fmt.Errorf("set the mode of a Unix socket: %w", err)
	}
	return s.Serve(ln)
}

// ListenAndServe is the method of this name on a Server with only a Handler.
func ListenAndServe(addr string, handler RequestHandler) error {
	return (&Server{Handler: handler}).ListenAndServe(addr)
}

// ListenAndServeTLS is the method of this name on a Server with only a Handler.
func ListenAndServeTLS(addr, certFile, keyFile string, handler RequestHandler) error {
	return (&Server{Handler: handler}).ListenAndServeTLS(addr, certFile, keyFile)
}

// ListenAndServeTLSEmbed is the method of this name on a Server with only a Handler.
func ListenAndServeTLSEmbed(addr string, certData, keyData []byte, handler RequestHandler) error {
	return (&Server{Handler: handler}).ListenAndServeTLSEmbed(addr, certData, keyData)
}

// ListenAndServeUNIX is the method of this name on a Server with only a Handler.
func ListenAndServeUNIX(addr string, mode os.FileMode, handler RequestHandler) error {
	return (&Server{Handler: handler}).ListenAndServeUNIX(addr, mode)
}

// Serve is the method of this name on a Server with only a Handler.
func Serve(ln net.Listener, handler RequestHandler) error {
	return (&Server{Handler: handler}).Serve(ln)
}

// ServeTLS is the method of this name on a Server with only a Handler.
func ServeTLS(ln net.Listener, certFile, keyFile string, handler RequestHandler) error {
	return (&Server{Handler: handler}).ServeTLS(ln, certFile, keyFile)
}

// ServeTLSEmbed is the method of this name on a Server with only a Handler.
func ServeTLSEmbed(ln net.Listener, certData, keyData []byte, handler RequestHandler) error {
	return (&Server{Handler: handler}).ServeTLSEmbed(ln, certData, keyData)
}

// ServeConn is the method of this name on a Server with only a Handler.
func ServeConn(c net.Conn, handler RequestHandler) error {
	return (&Server{Handler: handler}).ServeConn(c)
}
