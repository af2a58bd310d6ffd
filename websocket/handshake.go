package websocket

import (
	"bufio"
	"net"
	"net/http"
	"strings"

	coder "github.com/coder/websocket"

	"github.com/tinehttp/tine"
)

// handshake has the library check the request, and puts the answer in ctx.Response. The
// library does no I/O yet, so wire may get its connection afterwards.
func handshake(ctx *tine.RequestCtx, wire *wireConn, options *coder.AcceptOptions) (*coder.Conn, error) {
	head := &ctx.Request.Header
	r := &http.Request{Method: string(head.Method()), Proto: string(head.Protocol()), Host: string(head.Host()), Header: http.Header{}}
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(r.Proto) // the server has checked it
	for name, value := range head.All() {
		r.Header.Add(string(name), string(value))
	}
	// The library trusts any origin whose host is r.Host, even if that is empty. But an
	// attacker on the network can forge an http page, so over TLS that must not match.
	if r.Host == "" || (ctx.IsTLS() && strings.HasPrefix(strings.ToLower(r.Header.Get(tine.HeaderOrigin)), "http:")) {
		r.Host = "https://" + r.Host
	}
	offer, namesWindow := chooseDeflate(r.Header.Values(extensionsField))
	r.Header.Set(extensionsField, offer)
	conn, err := coder.Accept(&handshakeWriter{ctx, http.Header{}, wire}, r, options)
	if agreed := ctx.Response.Header.Peek(extensionsField); namesWindow && len(agreed) > 0 {
		ctx.Response.Header.Set(extensionsField, string(agreed)+"; "+fullWindow) // RFC 7692 7.1.2.1
	}
	return conn, err
}

// A handshakeWriter is the http.ResponseWriter of the opening handshake.
type handshakeWriter struct {
	ctx    *tine.RequestCtx
	header http.Header
	wire   *wireConn
}

func (w *handshakeWriter) Header() http.Header { return w.header }

func (w *handshakeWriter) Write(p []byte) (int, error) { return w.ctx.Write(p) }

func (w *handshakeWriter) WriteHeader(status int) {
	w.ctx.SetStatusCode(status)
	switch status { // RFC 9110 15.5.6 and 15.5.22
	case tine.StatusMethodNotAllowed:
		w.header.Set(tine.HeaderAllow, tine.MethodGet)
	case tine.StatusUpgradeRequired:
		w.header.Set(tine.HeaderConnection, "Upgrade")
		w.header.Set(tine.HeaderUpgrade, "websocket")
	}
	for name := range w.header {
		w.ctx.Response.Header.Set(name, w.header.Get(name))
	}
}

func (w *handshakeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.wire, bufio.NewReadWriter(bufio.NewReader(w.wire), bufio.NewWriter(w.wire)), nil
}
