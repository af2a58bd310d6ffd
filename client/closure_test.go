package client_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/client"
)

// An endSpy notes the end of the bytes beneath TLS, which a closure alert hides.
type endSpy struct {
	net.Conn
	ended bool
}

func (s *endSpy) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.ended = s.ended || err != nil
	return n, err
}

// RFC 9112 9.8.
func TestClosureAlertIsSent(t *testing.T) {
	t.Parallel()
	s := serveTLS(t, sayOK)
	for name, end := range map[string]func(*client.Client, *client.Request){
		"idle":  func(c *client.Client, req *client.Request) { do(t, c, req); c.CloseIdleConnections() },
		"close": func(c *client.Client, req *client.Request) { req.SetConnectionClose(); do(t, c, req) },
		"upload": func(c *client.Client, req *client.Request) {
			req.SetConnectionClose()
			req.SetBodyStream(strings.NewReader("x"), 1)
			resp := openStream(t.Context(), t, c, req)
			time.Sleep(100 * time.Millisecond) // the upload's end is no event
			must(io.ReadAll(resp.BodyStream()))
		},
		"age": func(c *client.Client, req *client.Request) {
			c.MaxConnAge = 50 * time.Millisecond
			do(t, c, req)
			time.Sleep(c.MaxConnAge)
			do(t, c, req)
		},
	} {
		alerted := make(chan bool, 1)
		address := mockOn(t, must(net.Listen("tcp", "127.0.0.1:0")), func(p *peer) {
			spy := &endSpy{Conn: p.Conn}
			p.Conn = tls.Server(spy, s.TLS)
			p.in.Reset(p.Conn)
			p.answerAll(okReply)
			if p.number == 1 {
				alerted <- !spy.ended
			}
		})
		end(use(t, &client.Client{TLSConfig: s.transport().TLSClientConfig}), request("GET", "https://"+address, ""))
		equal(t, name, <-alerted, true)
	}
}

const alertRecord = 21

// A stalledConn takes no alert, as if its peer had stopped reading: that write lasts
// until it is closed. TLS 1.2 leaves the type of a record readable.
type stalledConn struct {
	net.Conn
	closed context.Context
	close  func()
}

func (c *stalledConn) Write(p []byte) (int, error) {
	if p[0] == alertRecord {
		<-c.closed.Done()
		return 0, io.ErrClosedPipe
	}
	return c.Conn.Write(p)
}

func (c *stalledConn) Close() error {
	c.close()
	return c.Conn.Close()
}

func TestClosureAlertIsNotAwaited(t *testing.T) {
	t.Parallel()
	s := serveTLS(t, sayOK)
	config := s.transport().TLSClientConfig.Clone()
	config.MaxVersion = tls.VersionTLS12
	config.ServerName = "example.com"
	for name, end := range map[string]func(*client.Client, *client.Request){
		"idle":  func(c *client.Client, req *client.Request) { do(t, c, req); c.CloseIdleConnections() },
		"close": func(c *client.Client, req *client.Request) { req.SetConnectionClose(); do(t, c, req) },
		"refusal": func(c *client.Client, req *client.Request) {
			c.MaxResponseBodySize = 1
			fails(t, c.Do(t.Context(), req, new(client.Response)), client.StepReadBody, client.ErrBodyTooLarge)
		},
	} {
		for _, dialled := range []bool{false, true} {
			conn := new(stalledConn)
			conn.closed, conn.close = context.WithTimeout(context.Background(), 5*time.Second)
			c := use(t, &client.Client{TLSConfig: config})
			c.DialTLS = func(ctx context.Context, address string) (_ net.Conn, serverName string, err error) {
				conn.Conn, err = dialOpaque(ctx, "tcp", address)
				if dialled {
					return tls.Client(conn, config), "", err
				}
				return conn, config.ServerName, err
			}
			what := fmt.Sprintf("%s, with TLS from the dialler %v", name, dialled)
			end(c, request("GET", s.URL, ""))
			if name != "refusal" { // which closes at once, without an alert
				equal(t, what+": closed when the call returned", conn.closed.Err(), nil)
			}
			t.Cleanup(func() {
				<-conn.closed.Done()
				equal(t, what+": what ended the write", conn.closed.Err(), context.Canceled)
			})
		}
	}
}

func TestBodyThatEndsWithoutAClosureAlert(t *testing.T) {
	s := serveTLS(t, sayOK)
	const unframed = "HTTP/1.0 200 OK\r\n\r\nok"
	for _, test := range []struct {
		reply             string
		alert, allow, cut bool
	}{
		{reply: unframed, allow: true},
		{reply: unframed, cut: true},
		{reply: unframed, alert: true},
		{reply: okReply},
	} {
		url := "https://" + mockOn(t, listenTLS(s), func(p *peer) {
			p.head()
			p.say(test.reply)
			if test.alert {
				p.Close()
			}
			p.Conn.(*tls.Conn).NetConn().Close()
		})
		c := use(t, &client.Client{TLSConfig: s.transport().TLSClientConfig, AllowCutTLS: test.allow})
		_, held := c.Get(t.Context(), url)
		_, streamed := io.ReadAll(openStream(t.Context(), t, c, request("GET", url, "")).BodyStream())
		for _, err := range []error{held, streamed} {
			if test.cut {
				fails(t, err, client.StepReadBody, io.ErrUnexpectedEOF)
			} else if err != nil {
				t.Errorf("%+v: %v", test, err)
			}
		}
	}
	plain := mock(t, func(p *peer) { p.head(); p.say(unframed); p.Close() })
	equal(t, "without TLS", fetch(t, use(t, new(client.Client)), "GET", plain), "ok")
}
