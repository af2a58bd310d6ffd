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
	head := &w.ctx.Response.Header
	header := http.Header{}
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

// commitHeader copies the header to the response. Later changes affect only trailers.
func (w *responseWriter) commitHeader(status int) {
	head := &w.ctx.Response.Header
	r := &w.response
	r.status = status
	r.declared = -1
	r.sniffs = true
	head.SetStatusCode(status)
	head.DisableNormalizing() // a handler that wants a spelling writes to the map
	sorted := sortFields(make([]headerField, 0, 12), r.header)
	for _, f := range sorted {
		if f.name == tine.HeaderTrailer {
			w.announceTrailer(f.values)
		}
	}
	for _, f := range sorted {
		values := f.values
		switch fields.RoleOf(f.name) {
		case fields.RoleTrailer:
			continue
		case fields.RoleContentType:
			r.sniffs = false
			if status == http.StatusNotModified {
				continue
			}
		case fields.RoleTransferEncoding: // the server chooses the framing
			r.sniffs = r.sniffs && (w.isHTTP2 || first(values) == "")
			continue
		case fields.RoleContentLength:
			length, ok := fields.ParseLength([]byte(strings.TrimSpace(first(values))))
			if !ok {
				continue
			}
			r.declared = length
			values = values[:1]
		case fields.RoleConnection: // the server keeps only one such line
			head.Set(f.name, strings.Join(values, ", "))
			continue
		default:
			if strings.EqualFold(f.name, tine.HeaderContentEncoding) && first(values) != "" {
				r.sniffs = false
			}
		}
		addAll(head, f.name, values)
	}
}

// A headerField is an entry of an http.Header.
type headerField struct {
	name   string
	values []string
}

// sortFields appends the entries of header that have valid names, sorted by name. That
// leaves out those with http.TrailerPrefix, which are not tokens.
func sortFields(list []headerField, header http.Header) []headerField {
	for name, values := range header {
		if fields.IsToken(name) {
			list = append(list, headerField{name, values})
		}
	}
	if len(list) > 1 {
		slices.SortFunc(list, func(a, b headerField) int { return strings.Compare(a.name, b.name) })
	}
	return list
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// announceTrailer records the names in the Trailer field. The server recognises trailer
// fields by name, so a name that is also a header field is not declared until the head has
// been sent.
func (w *responseWriter) announceTrailer(lists []string) {
	r := &w.response
	for _, list := range lists {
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

// sendInterim sends a 1xx response with the current header.
func (w *responseWriter) sendInterim(status int) {
	var head tine.ResponseHeader
	head.SetStatusCode(status)
	head.DisableNormalizing()
	for _, f := range sortFields(nil, w.response.header) {
		addAll(&head, f.name, f.values)
	}
	_ = w.ctx.SendInterim(&head) // the final response fails too
}
