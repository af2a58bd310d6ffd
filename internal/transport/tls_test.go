package transport_test

import (
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/tinetest"
)

func TestLateHandshakeInADrainIsServed(t *testing.T) {
	t.Parallel()
	for _, d := range []st.Driver{st.LoopTLS, st.GoroutineTLS} {
		opened := make(chan tine.ConnState, 10)
		s := st.Serve(t, d, &tine.Server{Handler: st.Echo, ConnState: func(_ net.Conn, state tine.ConnState) { opened <- state }})
		idle := s.Dial()
		idle.Send(st.Get("/")).Expect(200, "/")
		late := s.Dial()
		for range 4 { // new, active, idle; new
			st.Await(t, "both connections", opened)
		}
		s.Listener.Close()
		idle.ExpectClosed() // so an idle connection's grace is over
		late.Send(st.Get("/late")).ExpectLast(200, "/late")
	}
}

func TestStalledHandshakeDoesNotHoldADrain(t *testing.T) {
	onTLS := func(d st.Driver) func(*testing.T) {
		return func(t *testing.T) {
			t.Parallel()
			opened := make(chan tine.ConnState, 10)
			s := st.Serve(t, d, &tine.Server{Handler: st.Echo, ReadHeaderTimeout: -1, ConnState: func(_ net.Conn, state tine.ConnState) { opened <- state }})
			idle := s.Dial()
			idle.Send(st.Get("/")).Expect(200, "/")
			stalled := st.NewClient(t, st.Must(net.Dial("tcp", s.Listener.Addr().String())))
			for range 4 { // new, active, idle; new
				st.Await(t, "both connections", opened)
			}
			s.Listener.Close()
			idle.ExpectClosed() // so the drain has begun
			stalled.Send("\x16").ExpectClosed()
		}
	}
	t.Parallel()
	t.Run("loop", onTLS(st.LoopTLS))
	t.Run("portable", onTLS(st.GoroutineTLS))
}

func TestStateHookMayDoTheHandshake(t *testing.T) {
	for _, d := range []st.Driver{st.LoopTLS, st.GoroutineTLS} {
		st.Serve(t, d, &tine.Server{Handler: st.Echo, ConnState: func(conn net.Conn, state tine.ConnState) {
			if state == tine.StateNew {
				_ = conn.(*tls.Conn).Handshake()
			}
		}}).Dial().Send(st.Get("/a")).Expect(200, "/a")
	}
}

// TLS writes by itself to answer a key update, which Go's client cannot ask for.
func TestWriteOfTLSMeetsNoStaleDeadline(t *testing.T) {
	t.Parallel()
	const stall = 100 * time.Millisecond
	for _, d := range []st.Driver{st.LoopTLS, st.GoroutineTLS} {
		conns := make(chan net.Conn, 1)
		s := st.Serve(t, d, &tine.Server{
			StallTimeout: stall,
			Handler:      func(ctx *tine.RequestCtx) { ctx.Write(make([]byte, 40<<10)) },
			ConnState: func(conn net.Conn, state tine.ConnState) {
				if state == tine.StateNew {
					conns <- conn
				}
			},
		})
		c := s.Dial()
		c.Send(st.Get("/")).Receive()
		time.Sleep(3 * stall)
		if _, err := io.WriteString(<-conns, "a"); err != nil {
			t.Errorf("%s: %v", d, err)
		}
	}
}

func TestPanicInATLSCallbackEndsOneConnection(t *testing.T) {
	for _, d := range []st.Driver{st.LoopTLS, st.GoroutineTLS} {
		s := st.Serve(t, d, &tine.Server{Handler: st.Echo, TLSConfig: &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { panic("in the callback") },
		}})
		if err := s.Dial().Conn.(*tls.Conn).Handshake(); err == nil || len(s.Log.Take()) != 1 {
			t.Errorf("%s: the handshake gave %v, or the panic was not logged", d, err)
		}
	}
}

func TestWrongSchemeIsNamed(t *testing.T) {
	secure := st.ServeFunc(t, st.LoopTLS, st.Echo)
	st.NewClient(t, st.Must(net.Dial("tcp", secure.Listener.Addr().String()))).Send(st.Get("/")).ExpectLast(400, "speaks TLS")
	st.ServeFunc(t, st.Loop, st.Echo).Dial().Send("\x16\x03\x01").ExpectLast(400, "TLS handshake")
}

// A holdingConn holds back what is written, for the test to cut anew.
type holdingConn struct {
	net.Conn
	held    []byte
	holding bool
}

func (g *holdingConn) Write(p []byte) (int, error) {
	if !g.holding {
		return g.Conn.Write(p)
	}
	g.held = append(g.held, p...)
	return len(p), nil
}

func TestNoRequestIsLeftInsideTLS(t *testing.T) {
	s := st.ServeFunc(t, st.LoopTLS, st.Echo)
	g := &holdingConn{Conn: st.Must(net.Dial("tcp", s.Listener.Addr().String()))}
	defer g.Close()
	c := st.NewClient(t, tls.Client(g, st.Cert().Client))
	c.Send(st.Get("/")).Expect(200, "/")
	g.holding = true
	random := rand.New(rand.NewPCG(1, 2))
	var wire []byte // the start of a record whose request is not expected yet
	for range 300 {
		bodies := make([]string, 1+random.IntN(3))
		for i := range bodies {
			bodies[i] = strings.Repeat("b", random.IntN(2)*random.IntN(20_000))
			c.Send(st.Post("/", bodies[i]))
		}
		whole := len(g.held)
		c.Send(st.Get("/next"))
		cut := whole + random.IntN(len(g.held)-whole)
		st.Must(g.Conn.Write(append(wire, g.held[:cut]...)))
		if wire != nil {
			c.Expect(200, "/next")
		}
		for _, body := range bodies {
			c.Expect(200, "/"+body)
		}
		wire = g.held[cut:]
		g.held = nil
	}
}

func TestSlowTurnOfTheServerLeavesTheClientTimeForItsHandshake(t *testing.T) {
	const timeout = 10 * time.Second
	certificate := st.Must(tls.X509KeyPair(st.Cert().CertPEM, st.Cert().KeyPEM))
	client := st.Cert().Client.Clone()
	now := time.Now()
	client.Time = func() time.Time { return now } // the certificate is not valid at the fake time
	st.WithFakeTime(t, func(t *testing.T) {
		server := &tine.Server{Handler: st.Echo, ReadHeaderTimeout: timeout, TLSConfig: &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				time.Sleep(2 * timeout)
				return &certificate, nil
			},
		}}
		ln := tinetest.NewListener()
		served := make(chan error)
		go func() { served <- server.ServeTLS(ln, "", "") }()
		c := st.NewClient(t, tls.Client(st.Must(ln.Dial()), client))
		c.Send(st.Get("/a", "Connection: close")).ExpectLast(200, "/a")
		ln.Close()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
}

func TestGoexitInAHandshakeEndsItsConnection(t *testing.T) {
	for _, d := range []st.Driver{st.Loop, st.Goroutine} {
		t.Run(string(d), func(t *testing.T) {
			closed := make(chan struct{})
			server := &tine.Server{Handler: st.Echo, Logger: new(st.Log), ConnState: func(_ net.Conn, state tine.ConnState) {
				if state == tine.StateClosed {
					close(closed)
				}
			}}
			server.TLSConfig = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				runtime.Goexit()
				return nil, nil
			}}
			ln := d.Listen()
			defer ln.Close()
			go func() { _ = server.ServeTLSEmbed(ln, st.Cert().CertPEM, st.Cert().KeyPEM) }() // the client sees a failure
			c := st.Attach(t, st.LoopTLS, ln.Addr().String()).Dial()
			if err := c.Conn.(*tls.Conn).Handshake(); err == nil || st.IsTimeout(err) {
				t.Errorf("the handshake ended with %v", err)
			}
			st.Await(t, "StateClosed", closed)
		})
	}
}
