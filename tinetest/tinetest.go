// Package tinetest runs handlers and servers without a socket.
package tinetest

import (
	"bufio"
	"fmt"

	"github.com/tinehttp/tine"
)

// Do sends req to a default server with the given handler; see DoServer.
func Do(handler tine.RequestHandler, req *tine.Request) (*tine.Response, error) {
	return DoServer(&tine.Server{Handler: handler}, req)
}

// DoServer sends req to server over a connection in memory, so limits, hooks and
// framing apply as they do on a socket. A request without a host is given
// "localhost". It returns after the handler has, and the response is the caller's.
func DoServer(server *tine.Server, req *tine.Request) (*tine.Response, error) {
	if len(req.Host()) == 0 {
		req.SetHost("localhost")
	}
	uri := req.URI()
	defer func(was bool) { uri.DisablePathNormalizing = was }(uri.DisablePathNormalizing)
	uri.DisablePathNormalizing = true // the server is to see the path as it was given
	isHead := req.Header.IsHead()
	client, conn := Pipe()
	served := make(chan error, 1)
	sent := make(chan error, 1)
	go func() {
		defer close(served) // even if the handler calls t.Fatal
		served <- server.ServeConn(conn)
	}()
	// The server may answer before it has read all, so the request is sent meanwhile.
	go func() {
		w := bufio.NewWriter(client)
		err := req.Write(w)
		if err == nil {
			err = w.Flush()
		}
		if err != nil {
			_ = client.CloseWrite() // it cannot fail
		}
		sent <- err
	}()

	resp := &tine.Response{SkipBody: isHead}
	err := resp.Read(bufio.NewReader(client))
	client.Close()
	sendErr := <-sent
	serveErr := <-served
	if err != nil {
		return nil, fmt.Errorf("tinetest: read the response: %w (sending: %v; serving: %v)", err, sendErr, serveErr) //nolint:errorlint // either may be nil
	}
	resp.SkipBody = false
	return resp, nil
}
