package websocket_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"

	coder "github.com/coder/websocket"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/tinetest"
	"github.com/tinehttp/tine/websocket"
)

func ExampleHandler() {
	server := &tine.Server{Handler: websocket.Handler(func(ctx context.Context, conn *websocket.Conn) {
		for {
			kind, message, err := conn.Read(ctx)
			if err != nil || conn.Write(ctx, kind, bytes.ToUpper(message)) != nil {
				return
			}
		}
	}, websocket.Options{MaxMessageSize: 1024})}
	ln := tinetest.NewListener()
	go server.Serve(ln) //nolint:errcheck // Dial would fail

	ctx := context.Background()
	inMemory := &http.Client{Transport: &http.Transport{DialContext: ln.DialContext}}
	client, _, err := coder.Dial(ctx, "ws://localhost", &coder.DialOptions{HTTPClient: inMemory}) //nolint:bodyclose // the library does
	if err != nil {
		log.Fatal(err)
	}
	_ = client.Write(ctx, websocket.MessageText, []byte("hello"))
	_, answer, _ := client.Read(ctx)
	fmt.Printf("%s\n", answer)

	ln.Close() // which drains the server
	_, _, err = client.Read(ctx)
	fmt.Println(websocket.CloseStatus(err))
	// Output:
	// HELLO
	// StatusGoingAway
}
