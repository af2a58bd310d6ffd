package nethttp

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/tinehttp/tine"
)

// inlineValues is how many header fields need no allocation for their slices.
const inlineValues = 6

// readRequest fills in x.request. All its strings are parts of one.
func (x *exchange) readRequest() error {
	ctx, head, r := x.ctx, &x.ctx.Request.Header, &x.request
	*r = *r.WithContext((*requestContext)(x)) // inlined, so the copy is not allocated
	ctx.VisitUserValuesAll(x.context.addValue)

	method, target, protocol := head.Method(), head.RequestURI(), head.Protocol()
	size, fields := len(method)+len(target)+len(protocol), 0
	head.VisitAllInOrder(func(name, value []byte) { // ranging over AllInOrder would allocate
		size, fields = size+len(name)+len(value), fields+1
	})
	var text arena
	text.Grow(size)
	r.Method, r.RequestURI, r.Proto = text.keep(method), text.keep(target), text.keep(protocol)
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(r.Proto) // the server has checked it
	r.Close = head.ConnectionClose()
	x.readHeader(&text, fields)
	x.readBody()

	x.peer = peerOf(ctx)
	r.RemoteAddr, r.TLS = x.peer.remoteText, x.peer.tls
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
	head, r := &x.ctx.Request.Header, &x.request
	values := x.values[:0]
	if fields > inlineValues+1 { // Host takes none
		values = make([]string, 0, fields)
	}
	r.Header = make(http.Header, fields)
	head.VisitAllInOrder(func(rawName, rawValue []byte) {
		name, value := text.keep(rawName), text.keep(rawValue)
		if head.NormalizingDisabled() {
			name = http.CanonicalHeaderKey(name)
		}
		switch earlier := r.Header[name]; {
		case name == tine.HeaderHost:
			r.Host = value
		case name == tine.HeaderTransferEncoding:
			r.TransferEncoding = []string{"chunked"} // the server admits no other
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

func (x *exchange) parseTarget() (err error) {
	r := &x.request
	path, query, asks := strings.Cut(r.RequestURI, "?")
	switch {
	case isPlainPath(path):
		x.url.Path, x.url.RawQuery, x.url.ForceQuery = path, query, asks && query == ""
		r.URL = &x.url
	case r.Method == http.MethodConnect && !strings.HasPrefix(path, "/"):
		if r.URL, err = url.ParseRequestURI("http://" + r.RequestURI); err == nil {
			r.URL.Scheme, r.Host = "", r.URL.Host
		}
	default:
		r.URL, err = url.ParseRequestURI(r.RequestURI)
	}
	return err
}

// isPlainPath reports whether package url would neither decode nor encode any of path.
func isPlainPath(path string) bool {
	for _, c := range []byte(path) {
		if (c|0x20)-'a' > 'z'-'a' && c-'-' > '9'-'-' && c != '_' && c != '~' { // "-./" precede the digits
			return false
		}
	}
	return strings.HasPrefix(path, "/")
}
