package nethttp

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/fields"
)

// adoptHeader moves what tine's handlers have set to where the http.Handler sees it.
func (w *responseWriter) adoptHeader() {
	head, header := &w.ctx.Response.Header, http.Header{}
	w.response.header = header
	head.SetNoDefaultContentType(true)
	if head.Len() == 0 {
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

	for _, name := range sortedNames(make([]string, 0, 16), r.header) {
		values := r.header[name]
		switch http.CanonicalHeaderKey(name) {
		case tine.HeaderTrailer:
			continue
		case tine.HeaderContentType:
			r.sniffs = false
			if status == http.StatusNotModified {
				continue
			}
		case tine.HeaderContentEncoding:
			r.sniffs = r.sniffs && first(values) == ""
		case tine.HeaderTransferEncoding: // the server chooses the framing
			r.sniffs = r.sniffs && (w.isHTTP2 || first(values) == "")
			continue
		case tine.HeaderContentLength:
			length, ok := fields.ParseLength([]byte(strings.TrimSpace(first(values))))
			if !ok {
				continue
			}
			r.declared, values = length, values[:1]
		case tine.HeaderConnection: // of which the server keeps one line
			head.Set(name, strings.Join(values, ", "))
			continue
		}
		addAll(head, name, values)
	}
}

// sortedNames appends those that may be sent. One with http.TrailerPrefix is no token.
func sortedNames(names []string, header http.Header) []string {
	for name := range header {
		if fields.IsToken(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// announceTrailer notes the names in Trailer. The server tells trailers by name, so one
// that is a header field too is kept from it until the head has left.
func (w *responseWriter) announceTrailer() {
	r := &w.response
	for _, list := range r.header[tine.HeaderTrailer] {
		for name := range strings.SplitSeq(list, ",") {
			name = http.CanonicalHeaderKey(strings.TrimSpace(name))
			if slices.Contains(r.trailers, name) {
				continue
			}
			if len(r.header[name]) > 0 || w.ctx.Response.Header.AddTrailer(name) == nil {
				r.trailers = append(r.trailers, name)
			}
		}
	}
}

// addTrailers copies the fields that were announced, and those with http.TrailerPrefix.
func (w *responseWriter) addTrailers() {
	r := &w.response
	for _, name := range r.trailers {
		w.addTrailer(name, r.header[name])
	}
	for key, values := range r.header {
		if name, isTrailer := strings.CutPrefix(key, http.TrailerPrefix); isTrailer {
			w.addTrailer(name, values)
		}
	}
}

func (w *responseWriter) addTrailer(name string, values []string) {
	head := &w.ctx.Response.Header
	if head.Peek(name) != nil && head.PeekTrailer(name) == nil { // a header field of that name goes first
		_ = w.flush() // the server sees a failure too
		head.Del(name)
	}
	if head.AddTrailer(name) == nil {
		addAll(head, name, values)
	}
}

func addAll(head *tine.ResponseHeader, name string, values []string) {
	for _, value := range values {
		head.Add(name, value)
	}
}

// inform sends a 1xx with the header as it stands.
func (w *responseWriter) inform(status int) {
	var head tine.ResponseHeader
	head.SetStatusCode(status)
	head.DisableNormalizing()
	for _, name := range sortedNames(nil, w.response.header) {
		addAll(&head, name, w.response.header[name])
	}
	_ = w.ctx.SendInterim(&head) // the final response fails too
}
