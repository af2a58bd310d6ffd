//go:build unix

package main

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/tinehttp/tine/internal/example/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

type client struct {
	*websocket.Conn
	t    *testing.T
	last event
}

func dial(t *testing.T, url string) *client {
	t.Helper()
	conn, _, err := websocket.Dial(t.Context(), url, nil) //nolint:bodyclose // the library does
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	return &client{Conn: conn, t: t}
}

func (c *client) say(text string) *client {
	_ = c.Write(c.t.Context(), websocket.MessageText, []byte(text)) // a failure shows in a read
	return c
}

func (c *client) expect(text string) *client {
	c.t.Helper()
	c.last = event{}
	if err := wsjson.Read(c.t.Context(), c.Conn, &c.last); err != nil || c.last.Text != text {
		c.t.Fatalf("got %+v, %v; want %q", c.last, err, text)
	}
	return c
}

func (c *client) expectGoingAway() {
	c.t.Helper()
	if _, _, err := c.Read(c.t.Context()); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		c.t.Errorf("got %v, want status 1001", err)
	}
}

func TestChatAcrossWorkersAndAReload(t *testing.T) {
	p := exampletest.Start(t, "-workers", "2")
	p.Do(http.MethodGet, "/", nil).Expect(200, "<title>Chat")
	echo := dial(t, p.URL+"/echo").say("ping")
	if _, got, err := echo.Read(t.Context()); string(got) != "ping" {
		t.Errorf("echo: %q, %v", got, err)
	}

	clients := []*client{dial(t, p.URL+"/chat").expect("")}
	for clients[0].last.Worker == clients[len(clients)-1].last.Worker {
		clients = append(clients, dial(t, p.URL+"/chat").expect(""))
		if len(clients) > 500 {
			t.Fatal("one worker takes every client")
		}
	}
	clients[0].say("one").expect("one")
	clients[len(clients)-1].say("two")
	clients[0].expect("two")
	for _, c := range clients[1:] {
		c.expect("one").expect("two")
	}

	p.Reload()
	for _, c := range append(clients, echo) {
		c.expectGoingAway()
	}
	early := dial(t, p.URL+"/chat").expect("")
	for _, c := range clients {
		if early.last.Worker == c.last.Worker {
			t.Errorf("worker %d was not replaced", c.last.Worker)
		}
	}
	early.say("missed").expect("missed")
	late := dial(t, p.URL+"/chat?next="+strconv.FormatInt(clients[0].last.Next, 10)).expect("").expect("missed")

	// These two read nothing until the program has exited.
	p.Stop()
	early.expectGoingAway()
	late.expectGoingAway()
}
