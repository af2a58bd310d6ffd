package tine_test

import (
	"crypto/tls"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
)

// A gatherer holds back what is written, for the test to cut anew.
type gatherer struct {
	net.Conn
	held    []byte
	holding bool
}

func (g *gatherer) Write(p []byte) (int, error) {
	if !g.holding {
		return g.Conn.Write(p)
	}
	g.held = append(g.held, p...)
	return len(p), nil
}

func TestNoRequestIsLeftInsideTLS(t *testing.T) {
	s := serveFunc(t, overTLS, echo)
	g := &gatherer{Conn: must(net.Dial("tcp", s.ln.Addr().String()))}
	defer g.Close()
	c := newClient(t, tls.Client(g, testIdentity().client))
	c.send(get("/")).expect(200, "/")
	g.holding = true
	random := rand.New(rand.NewPCG(1, 2))
	var wire []byte // the start of a record whose request is not expected yet
	for range 300 {
		bodies := make([]string, 1+random.IntN(3))
		for i := range bodies {
			bodies[i] = strings.Repeat("b", random.IntN(2)*random.IntN(20_000))
			c.send(post("/", bodies[i]))
		}
		whole := len(g.held)
		c.send(get("/next"))
		cut := whole + random.IntN(len(g.held)-whole)
		must(g.Conn.Write(append(wire, g.held[:cut]...)))
		if wire != nil {
			c.expect(200, "/next")
		}
		for _, body := range bodies {
			c.expect(200, "/"+body)
		}
		wire, g.held = g.held[cut:], nil
	}
}
