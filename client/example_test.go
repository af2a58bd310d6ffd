package client_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/tinehttp/tine/client"
)

func ExampleGet() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, "hello")
	}))
	defer server.Close()

	resp, err := client.Get(context.Background(), server.URL)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(resp.StatusCode(), string(resp.Body()))
	// Output: 200 hello
}

func ExampleClient_Do() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer server.Close()

	c := &client.Client{Timeout: 5 * time.Second}
	defer c.CloseIdleConnections()
	var req client.Request
	var resp client.Response
	req.Header.SetMethod("POST")
	req.SetRequestURI(server.URL + "/echo")
	for _, word := range []string{"one", "two"} {
		req.SetBodyString(word)
		if err := c.Do(context.Background(), &req, &resp); err != nil {
			log.Print(err)
			return
		}
		fmt.Printf("%s\n", resp.Body())
	}
	// Output:
	// one
	// two
}

func ExampleClient_Do_stream() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a\nb\n") }))
	defer server.Close()

	var c client.Client
	defer c.CloseIdleConnections()
	var req client.Request
	req.SetRequestURI(server.URL)
	resp := client.Response{StreamBody: true}
	if err := c.Do(context.Background(), &req, &resp); err != nil {
		log.Print(err)
		return
	}
	defer resp.Reset() // closes the stream
	lines := bufio.NewScanner(resp.BodyStream())
	for lines.Scan() {
		fmt.Println(lines.Text())
	}
	fmt.Println(lines.Err())
	// Output:
	// a
	// b
	// <nil>
}

func ExampleError() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "too long") }))
	defer server.Close()

	c := &client.Client{MaxResponseBodySize: 4}
	_, err := c.Get(context.Background(), server.URL)
	if failure, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(failure.Step, failure.Sent, errors.Is(err, client.ErrBodyTooLarge))
	}
	// Output: read response body true true
}
