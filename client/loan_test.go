package client_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/tinehttp/tine/client"
)

func TestLoansShareThePool(t *testing.T) {
	for _, wrapped := range []bool{false, true} {
		s := serve(t, sayOK)
		c := use(t, &client.Client{MaxConnsPerHost: 1, NoWait: true, Dial: func(_ context.Context, network, address string) (net.Conn, error) {
			conn := must(net.Dial(network, address))
			if wrapped {
				conn = struct{ net.Conn }{conn}
			}
			return conn, nil
		}})
		for round := range 3 {
			loan := must(c.Borrow(t.Context(), false, s.Listener.Addr().String()))
			equal(t, "new", loan.LastUsed().IsZero(), round == 0)
			fails(t, c.Do(t.Context(), request("GET", s.URL, ""), new(client.Response)), client.StepWait, client.ErrNoFreeConn)
			must(io.WriteString(loan.Conn(), "GET / HTTP/1.1\r\nHost: a\r\n\r\n"))
			var resp client.Response
			equal(t, "error", resp.Read(bufio.NewReader(loan.Conn())), nil)
			equal(t, "deadline", loan.Conn().SetDeadline(time.Now()), nil)
			loan.Return()
			equal(t, "body", fetch(t, c, "POST", s.URL), "ok")
		}
		equal(t, "connections", s.conns.Load(), 1)
		must(c.Borrow(t.Context(), false, s.Listener.Addr().String())).Discard()
		equal(t, "stats", c.Stats(), client.Stats{})
	}
}

func TestSetMaxConnsPerHost(t *testing.T) {
	host := serve(t, sayOK).Listener.Addr().String()
	c := use(t, &client.Client{MaxConnsPerHost: 1})
	first := must(c.Borrow(t.Context(), false, host))
	second := make(chan client.Loan)
	go func() { second <- must(c.Borrow(t.Context(), false, host)) }()
	await(t, "one waits", func() bool { return c.Stats().Waiting == 1 })
	c.SetMaxConnsPerHost(2)
	other := <-second
	c.SetMaxConnsPerHost(1)
	first.Return()
	other.Return()
	equal(t, "stats", c.Stats(), client.Stats{Open: 1, Idle: 1})
}

func TestDialTLSNamesTheServer(t *testing.T) {
	s := serveTLS(t, sayOK)
	name := "wrong.test"
	c := use(t, &client.Client{
		TLSConfig: s.Client().Transport.(*http.Transport).TLSClientConfig,
		DialTLS: func(context.Context, string) (net.Conn, string, error) {
			return must(net.Dial("tcp", s.Listener.Addr().String())), name, nil
		},
	})
	fails(t, c.Do(t.Context(), request("GET", s.URL, ""), new(client.Response)), client.StepHandshake, nil)
	name = "example.com"
	equal(t, "body", fetch(t, c, "GET", s.URL), "ok")
}

func TestALoanLeavesTheHandshakeToTheBorrower(t *testing.T) {
	s := serveTLS(t, sayOK)
	loan := must(use(t, &client.Client{}).Borrow(t.Context(), true, s.Listener.Addr().String()))
	defer loan.Discard()
	equal(t, "the unknown certificate is refused", loan.Handshake(t.Context()) != nil, true)
}

func TestALoanThatIsReturnedBeforeItsHandshakeStaysInThePool(t *testing.T) {
	s := serveTLS(t, sayOK)
	c := use(t, &client.Client{TLSConfig: s.Client().Transport.(*http.Transport).TLSClientConfig})
	must(c.Borrow(t.Context(), true, s.Listener.Addr().String())).Return()
	equal(t, "body", fetch(t, c, "GET", s.URL), "ok")
	equal(t, "connections", s.conns.Load(), 1)
}
