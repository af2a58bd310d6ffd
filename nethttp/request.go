package nethttp

import (
	"net/http"
	"strings"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/msgops"
)

// inlineValues is how many header fields need no allocation for their slices.
const inlineValues = 6

// readRequest fills in x.request, with one allocation for all its strings. With asSent,
// the target is left as it came, unless a tine handler or hook has looked at it.
func (x *exchange) readRequest(asSent bool) error {
	ctx := x.ctx
	head := &x.ctx.Request.Header
	r := &x.request
	*r = *r.WithContext((*requestContext)(x)) // inlined, so the copy is not allocated
	ctx.VisitUserValuesAll(x.context.addValue)

	method := head.Method()
	target := head.RequestURI()
	protocol := head.Protocol()
	var host []byte
	inspected := !msgops.TargetIsUnseen(&ctx.Request)
	if inspected || !asSent {
		target, host = passedTarget(&ctx.Request)
	}
	size := len(method) + len(target) + len(protocol) + len(host)
	fields := 0
	head.VisitAllInOrder(func(name, value []byte) { // ranging over AllInOrder would allocate
		size += len(name) + len(value)
		fields++
	})
	var text arena
	text.Grow(size)
	r.Method = text.keep(method)
	r.RequestURI = text.keep(target)
	r.Proto = text.keep(protocol)
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(r.Proto) // the server has checked it
	r.Close = head.ConnectionClose()
	x.isHTTP2 = r.ProtoMajor == 2
	x.readHeader(&text, fields)
	if len(host) > 0 {
		r.Host = text.keep(host)
	}
	if inspected {
		dropH2COffer(r.Header)
	}
	x.readBody()

	x.peer = peerOf(ctx)
	r.RemoteAddr = x.peer.remoteText
	r.TLS = x.peer.tls
	return x.parseTarget()
}

// An arena makes strings without allocating, as far as it has been grown.
type arena struct{ strings.Builder }

func (a *arena) keep(text []byte) string {
	start := a.Len()
	a.Write(text)
	return a.String()[start:]
}

func (x *exchange) readHeader(text *arena, fields int) {
	head := &x.ctx.Request.Header
	r := &x.request
	values := x.values[:0]
	if fields > inlineValues+1 { // Host takes none
		values = make([]string, 0, fields)
	}
	r.Header = make(http.Header, fields)
	head.VisitAllInOrder(func(rawName, rawValue []byte) {
		name := text.keep(rawName)
		value := text.keep(rawValue)
		if head.NormalizingDisabled() {
			name = http.CanonicalHeaderKey(name)
		}
		switch earlier := r.Header[name]; {
		case name == tine.HeaderHost:
			r.Host = value
		case name == tine.HeaderTransferEncoding:
			r.TransferEncoding = []string{"chunked"} // the server admits no other
		case name == tine.HeaderContentLength && earlier != nil: // the server has seen that they agree
		case name == tine.HeaderExpect && x.isHTTP2: // net/http shows it only under HTTP/1
		case earlier != nil:
			r.Header[name] = append(earlier, value)
		default:
			values = append(values, value)
			n := len(values)
			r.Header[name] = values[n-1 : n : n]
		}
	})
	// RFC 7234 5.4, which handlers written for net/http can count on.
	if pragma := r.Header[tine.HeaderPragma]; pragma != nil && pragma[0] == "no-cache" && r.Header[tine.HeaderCacheControl] == nil {
		r.Header.Set(tine.HeaderCacheControl, "no-cache")
	}
}
