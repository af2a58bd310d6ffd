package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tinehttp/tine/client"
)

// callWhole returns the first error of a call and of reading its response.
func callWhole(ctx context.Context, c *client.Client, req *client.Request, resp *client.Response) error {
	if err := c.Do(ctx, req, resp); err != nil {
		return err
	}
	_, err := readBody(resp)
	return err
}

const uploadSize = 100 << 10

var uploads = map[string]func(*client.Request){
	"memory":  func(req *client.Request) { req.SetBodyRaw(make([]byte, uploadSize)) },
	"sized":   func(req *client.Request) { req.SetBodyStream(io.LimitReader(zeros{}, uploadSize), uploadSize) },
	"unsized": func(req *client.Request) { req.SetBodyStream(io.LimitReader(zeros{}, uploadSize), -1) },
	"expecting": func(req *client.Request) {
		req.SetBodyRaw(make([]byte, uploadSize))
		req.Header.Set("Expect", "100-continue")
	},
}

func TestAcceptedUploadIsSentWholeOrFails(t *testing.T) {
	replies := []string{
		okReply,
		"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n",
		"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n",
		"HTTP/1.1 303 See Other\r\nLocation: /done\r\nContent-Length: 0\r\n\r\n",
		status200 + inChunks + chunks,
		coded("gzip", gzipped("hello")),
	}
	for name, setBody := range uploads {
		for _, reply := range replies {
			for _, server := range []string{"reads on", "closes", "stalls"} {
				for _, way := range []string{"held", "streamed", "skipped"} {
					synctest.Test(t, func(t *testing.T) {
						received := make(chan int64, 1)
						c := piped(t, &client.Client{Decompress: true, MaxRedirects: 1}, func(p *peer) {
							req := must(http.ReadRequest(p.in))
							if req.Method == http.MethodGet {
								p.say(okReply)
								return
							}
							p.say(reply)
							time.Sleep(20 * time.Second)
							var n int64
							switch server {
							case "reads on":
								n, _ = io.Copy(io.Discard, req.Body)
							case "stalls":
								time.Sleep(time.Minute)
							}
							received <- n
						})
						req := request("POST", "http://h.test/", "")
						setBody(req)
						err := callWhole(t.Context(), c, req, &client.Response{StreamBody: way == "streamed", SkipBody: way == "skipped"})
						what := fmt.Sprintf("%s, %q, %s, %s: %v", name, reply, server, way, err)
						equal(t, what+": all arrived", <-received == uploadSize, server == "reads on")
						equal(t, what+": success", err == nil, server == "reads on")
						equal(t, what+": cut", errors.Is(err, client.ErrUploadCut), server != "reads on")
					})
				}
			}
		}
	}
}

func TestEarlyAcceptanceOverSockets(t *testing.T) {
	t.Parallel()
	const size = 16 << 20 // more than the sockets hold
	eachKind(t, func(t *testing.T, c *client.Client, mock func(func(*peer)) string) {
		received := make(chan int64, 1)
		url := mock(func(p *peer) {
			p.head()
			p.say(okReply)
			time.Sleep(100 * time.Millisecond) // the delay is the case under test
			n, _ := io.CopyN(io.Discard, p.in, size)
			received <- n
			p.answerAll(okReply)
		})
		first := must(c.Post(t.Context(), url, "text/plain", make([]byte, size)))
		equal(t, "bytes received", <-received, size)
		equal(t, "connection", must(c.Get(t.Context(), url)).LocalAddr(), first.LocalAddr())
	})
}

func TestStreamsOfAnAcceptedRequest(t *testing.T) {
	accept := func(p *peer) {
		p.head()
		p.say(okReply)
		_, _ = io.Copy(io.Discard, p.in)
	}
	begin := func(t *testing.T, size int) (*client.Client, *client.Request, *io.PipeWriter) {
		body, producer := io.Pipe()
		req := request("POST", "http://h.test/", "")
		req.SetBodyStream(body, size)
		return piped(t, &client.Client{}, accept), req, producer
	}
	for name, test := range map[string]func(*testing.T){
		"a silent one ends the call in time": func(t *testing.T) {
			c, req, _ := begin(t, -1)
			err := c.Do(t.Context(), req, new(client.Response))
			fails(t, err, client.StepWrite, client.ErrUploadCut)
			fails(t, err, client.StepWrite, client.ErrTimeout)
		},
		"cancelling ends the wait for it": func(t *testing.T) {
			c, req, _ := begin(t, -1)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			fails(t, c.Do(ctx, req, new(client.Response)), client.StepWrite, context.Canceled)
		},
		"a slow one is awaited": func(t *testing.T) {
			c, req, producer := begin(t, -1)
			go func() {
				for range 5 {
					time.Sleep(20 * time.Second)
					must(io.WriteString(producer, "x"))
				}
				producer.Close()
			}()
			do(t, c, req)
		},
		"one that has given its size need not end": func(t *testing.T) {
			c, req, producer := begin(t, 1)
			go func() { must(io.WriteString(producer, "x")) }()
			do(t, c, req)
		},
		"one that exceeds its size fails": func(t *testing.T) {
			c, req, producer := begin(t, 1)
			go func() {
				must(io.WriteString(producer, "x"))
				time.Sleep(time.Millisecond)
				must(io.WriteString(producer, "y"))
			}()
			fails(t, c.Do(t.Context(), req, new(client.Response)), client.StepWrite, client.ErrUploadCut)
		},
		"its producer may wait for the response": func(t *testing.T) {
			c, req, producer := begin(t, -1)
			body := openStream(t.Context(), t, c, req).BodyStream()
			must(io.ReadFull(body, make([]byte, len("ok"))))
			producer.Close()
			must(io.ReadAll(body))
		},
		"closing the response tells of the cut": func(t *testing.T) {
			c, req, _ := begin(t, -1)
			fails(t, openStream(t.Context(), t, c, req).CloseBodyStream(), client.StepWrite, client.ErrUploadCut)
		},
		"the last bytes of the response wait for one of known size": func(t *testing.T) {
			c, req, producer := begin(t, 1)
			body := openStream(t.Context(), t, c, req).BodyStream()
			time.AfterFunc(time.Second, func() { producer.Close() })
			_, err := io.ReadFull(body, make([]byte, len("ok")))
			fails(t, err, client.StepWrite, client.ErrUploadCut)
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
	}
}

// A halfWriter fails in the middle of each write.
type halfWriter struct{ net.Conn }

func (w halfWriter) Write(p []byte) (int, error) {
	n, _ := w.Conn.Write(p[:len(p)/2])
	return n, io.ErrShortWrite
}

func TestSmallRequestThatWasCutIsNoSuccess(t *testing.T) {
	url := mock(t, func(p *peer) { p.head(); p.say(okReply) })
	c := use(t, &client.Client{Dial: func(_ context.Context, network, address string) (net.Conn, error) {
		return halfWriter{must(net.Dial(network, address))}, nil
	}})
	fails(t, c.Do(t.Context(), request("POST", url, strings.Repeat("x", 1000)), new(client.Response)), client.StepWrite, client.ErrUploadCut)
}

func TestEarlyRedirectOfAnUpload(t *testing.T) {
	for head, wanted := range map[string]bool{
		"302 Found": true, "302 Found\r\nConnection: close": false, "301 Moved Permanently": false,
	} {
		synctest.Test(t, func(t *testing.T) {
			received := make(chan int64, 1)
			c := piped(t, &client.Client{MaxRedirects: 1}, func(p *peer) {
				if strings.HasPrefix(p.head(), "POST") {
					p.say("HTTP/1.1 " + head + "\r\nLocation: /next\r\nContent-Length: 0\r\n\r\n")
					time.Sleep(time.Second)
					n, _ := io.CopyN(io.Discard, p.in, uploadSize)
					received <- n
					p.head()
				}
				p.say(okReply)
			})
			equal(t, head, string(must(c.Post(t.Context(), "http://h.test/", "text/plain", make([]byte, uploadSize))).Body()), "ok")
			equal(t, head+": all arrived", <-received == uploadSize, wanted)
		})
	}
}
