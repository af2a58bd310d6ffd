package servertest

import (
	"crypto/tls"
	"net"
	"sync"
	"testing"

	"github.com/tinehttp/tine/internal/testcert"
	"github.com/tinehttp/tine/internal/transport"
	"github.com/tinehttp/tine/tinetest"
)

// A Driver is one way for connections to reach a server. Where there is no event
// loop, each connection gets a goroutine whatever the Driver.
type Driver string

// The drivers. All but Memory use TCP on loopback.
const (
	Loop         Driver = "loop"          // accepted by the loop itself
	Adopted      Driver = "adopted"       // accepted by package net, then moved to the loop
	Goroutine    Driver = "goroutine"     // of a type that the loop does not know
	LoopTLS      Driver = "loop-tls"      // Loop, with TLS
	GoroutineTLS Driver = "goroutine-tls" // Goroutine, with TLS
	Memory       Driver = "memory"        // Goroutine without a socket, for WithFakeTime
)

// IsTLS reports whether d's connections are encrypted.
func (d Driver) IsTLS() bool { return d == LoopTLS || d == GoroutineTLS }

// Listen returns d's kind of listener, on a free port. The caller closes it, and adds any TLS.
func (d Driver) Listen() net.Listener {
	const anyPort = "127.0.0.1:0"
	switch d {
	case Memory:
		return tinetest.NewListener()
	case Adopted:
		return Must(net.Listen("tcp", anyPort))
	case Goroutine, GoroutineTLS:
		return wrappingListener{Must(net.Listen("tcp", anyPort))}
	}
	return Must(transport.Listen(anyPort))
}

// EachDriver runs test as a subtest for each driver that uses sockets, in turn.
func EachDriver(t *testing.T, test func(t *testing.T, d Driver)) {
	for _, d := range []Driver{Loop, Adopted, Goroutine, LoopTLS, GoroutineTLS} {
		t.Run(string(d), func(t *testing.T) { test(t, d) })
	}
}

// EachDriverParallel is EachDriver with t and its subtests marked as parallel.
func EachDriverParallel(t *testing.T, test func(t *testing.T, d Driver)) {
	t.Parallel()
	EachDriver(t, func(t *testing.T, d Driver) {
		t.Parallel()
		test(t, d)
	})
}

// A wrappingListener hides the type of its connections.
type wrappingListener struct{ net.Listener }

type wrappedConn struct{ net.Conn }

func (c wrappedConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (l wrappingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return wrappedConn{conn}, nil
}

// A Certificate is a key pair for 127.0.0.1, and a client's configuration that trusts it.
type Certificate struct {
	CertPEM, KeyPEM []byte
	Client          *tls.Config
}

// Cert returns the certificate of the TLS drivers. All tests share it, so clone Client to change it.
var Cert = sync.OnceValue(func() Certificate {
	cert, key := testcert.New("127.0.0.1")
	return Certificate{cert, key, &tls.Config{RootCAs: testcert.Roots(cert), ServerName: "127.0.0.1"}}
})
