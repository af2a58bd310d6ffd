package nethttp

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/http1"
)

// A relay passes the tine server's response on to an http.ResponseWriter.
type relay struct {
	w         http.ResponseWriter
	r         *http.Request
	control   *http.ResponseController
	conn      pipeEnd
	responses *bufio.Reader // of the relay itself
	upload    *upload
	passing   bool // the body
}

// Read flushes before it waits for more of a body, as the tine handler has done.
func (rel *relay) Read(p []byte) (int, error) {
	if rel.passing {
		_ = rel.control.Flush() // a lost client fails the next write too
	}
	return rel.conn.Read(p)
}

// awaitResponse returns the final response, and acts on those before it.
func (rel *relay) awaitResponse() (*http.Response, error) {
	for {
		resp, err := http.ReadResponse(rel.responses, rel.r)
		switch {
		case err != nil || resp.StatusCode >= http.StatusOK || resp.StatusCode == http.StatusSwitchingProtocols:
			return resp, err
		case resp.StatusCode == http.StatusContinue:
			rel.upload.want()
		case rel.r.ProtoAtLeast(1, 1): // an older client would take it for the final one
			header := rel.w.Header()
			before := header.Clone()
			maps.Copy(header, resp.Header)
			rel.w.WriteHeader(resp.StatusCode)
			clear(header)
			maps.Copy(header, before)
		}
	}
}

func (rel *relay) pass(resp *http.Response) error {
	if resp.StatusCode == http.StatusSwitchingProtocols || (rel.r.Method == http.MethodConnect && resp.StatusCode/100 == 2) {
		return rel.tunnel(resp)
	}
	header := rel.copyHeader(resp)
	announced := slices.Sorted(maps.Keys(resp.Trailer))
	header[tine.HeaderTrailer] = announced
	if !rel.upload.read.Load() && rel.r.ProtoMajor == 1 {
		// The body may have to be cut off in the middle of a read.
		_ = rel.control.EnableFullDuplex() // a wrapper may hide it
		resp.Close = true
	}
	if resp.Close {
		header.Set(tine.HeaderConnection, "close")
	}
	rel.w.WriteHeader(resp.StatusCode)
	rel.passing = true
	if _, err := io.Copy(struct{ io.Writer }{rel.w}, resp.Body); err != nil {
		return err
	}
	for name, values := range resp.Trailer {
		if !slices.Contains(announced, name) {
			name = http.TrailerPrefix + name
		}
		header[name] = values
	}
	return nil
}

// copyHeader replaces what middleware has set, except for lists that both add to.
func (rel *relay) copyHeader(resp *http.Response) http.Header {
	header := rel.w.Header()
	if _, set := header[tine.HeaderContentType]; !set {
		header[tine.HeaderContentType] = nil // so that none is sniffed
	}
	for name, values := range resp.Header {
		if name == tine.HeaderSetCookie || name == tine.HeaderVary {
			values = append(header[name], values...)
		}
		header[name] = values
	}
	return header
}

// tunnel joins the client to the handler that has hijacked the inner connection.
func (rel *relay) tunnel(resp *http.Response) error {
	client, buffered, err := rel.control.Hijack()
	if err != nil {
		http.Error(rel.w, "this connection cannot switch protocols", http.StatusNotImplemented)
		return nil
	}
	defer client.Close()
	_ = client.SetDeadline(time.Time{}) // a closed connection fails the writes too
	fmt.Fprintf(buffered, "HTTP/1.1 %s\r\n", resp.Status)
	_ = rel.copyHeader(resp).Write(buffered) // an error sticks until Flush
	_, _ = buffered.WriteString(http1.CRLF)
	if err := buffered.Flush(); err != nil {
		return err
	}
	go func() {
		defer rel.conn.closeWrite()
		_, _ = io.Copy(rel.conn, buffered.Reader) // either side may end a tunnel in any way
	}()
	_, _ = io.Copy(client, rel.responses)
	return nil
}
