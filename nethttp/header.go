package nethttp

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/http1"
)

// informTimeout bounds the sending of a 1xx, which goes past the server's limits.
const informTimeout = 30 * time.Second

// adoptHeader moves what tine's handlers have set to where the http.Handler sees it.
func (w *responseWriter) adoptHeader() {
	head, header := &w.ctx.Response.Header, http.Header{}
	w.response.header = header
	if head.SetNoDefaultContentType(true); head.Len() == 0 {
		return
	}
	for name, value := range head.All() {
		header.Add(string(name), string(value))
	}
	for name := range header {
		head.Del(name)
	}
}

// fixHeader copies the header, after which only changes to trailers count.
func (w *responseWriter) fixHeader(status int) {
	head, r := &w.ctx.Response.Header, &w.response
	r.status, r.declared, r.sniffs = status, -1, true
	head.SetStatusCode(status)
	head.DisableNormalizing() // a handler that wants a spelling writes to the map
	w.announceTrailer()

	names := make([]string, 0, 16)
	for name := range r.header {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		values := r.header[name]
		switch name {
		case tine.HeaderTrailer:
			continue
		case tine.HeaderContentType:
			if r.sniffs = false; status == http.StatusNotModified {
				continue
			}
		case tine.HeaderContentEncoding:
			r.sniffs = r.sniffs && r.header.Get(name) == ""
		case tine.HeaderContentLength:
			length, ok := http1.ParseLength([]byte(strings.TrimSpace(r.header.Get(name))))
			if !ok {
				continue
			}
			r.declared, values = length, values[:1]
		case tine.HeaderConnection: // of which the server keeps one line
			head.Set(name, strings.Join(values, ", "))
			continue
		}
		if isToken(name) && !slices.Contains(r.trailers, name) { // http.TrailerPrefix makes no token
			addAll(head, name, values)
		}
	}
}

func (w *responseWriter) announceTrailer() {
	r := &w.response
	for _, list := range r.header[tine.HeaderTrailer] {
		for name := range strings.SplitSeq(list, ",") {
			name = http.CanonicalHeaderKey(strings.TrimSpace(name))
			if !slices.Contains(r.trailers, name) && w.ctx.Response.Header.AddTrailer(name) == nil {
				r.trailers = append(r.trailers, name)
			}
		}
	}
}

// addTrailer copies the fields that were announced, and those with http.TrailerPrefix.
func (w *responseWriter) addTrailer() {
	head, r := &w.ctx.Response.Header, &w.response
	for _, name := range r.trailers {
		addAll(head, name, r.header[name])
	}
	for key, values := range r.header {
		name, isTrailer := strings.CutPrefix(key, http.TrailerPrefix)
		if !isTrailer {
			continue
		}
		// The server tells trailers by name, so a header field of that name has to go first.
		if head.Peek(name) != nil && head.PeekTrailer(name) == nil {
			_ = w.flush() // the server sees a failure too
			head.Del(name)
		}
		if head.AddTrailer(name) == nil {
			addAll(head, name, values)
		}
	}
}

func addAll(head *tine.ResponseHeader, name string, values []string) {
	for _, value := range values {
		head.Add(name, value)
	}
}

func isToken(name string) bool {
	for i := range len(name) {
		if !http1.IsTokenByte(name[i]) {
			return false
		}
	}
	return true
}

var framingFields = map[string]bool{tine.HeaderContentLength: true, tine.HeaderTransferEncoding: true}

// inform sends a 1xx with the header as it stands.
func (w *responseWriter) inform(status int) {
	ctx := w.ctx
	switch {
	case isHTTP2(ctx) && status == http.StatusEarlyHints:
		addAll(&ctx.Response.Header, tine.HeaderLink, w.response.header[tine.HeaderLink])
		_ = ctx.EarlyHints() // the final response fails too
		ctx.Response.Header.Del(tine.HeaderLink)
	case isHTTP2(ctx), !ctx.Request.Header.IsHTTP11():
	default:
		conn := ctx.Conn()
		if conn == nil {
			return
		}
		var head strings.Builder
		head.Write(http1.AppendStatusLine(nil, status, nil))
		_ = w.response.header.WriteSubset(&head, framingFields) // a Builder cannot fail
		stalled := time.AfterFunc(informTimeout, func() { conn.Close() })
		defer stalled.Stop()
		if _, err := conn.Write([]byte(head.String() + http1.CRLF)); err != nil {
			conn.Close() // nothing can follow half a head
		}
	}
}
