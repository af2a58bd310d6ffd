package fasthttpadaptor

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/valyala/fasthttp"
)

// commitHeader adds the handler's status and fields to those that ctx has. Later changes
// affect only the trailer.
func (w *responseWriter) commitHeader() {
	head := &w.ctx.Response.Header
	if w.status != 0 {
		head.SetStatusCode(w.status)
	}
	w.announceTrailer(head)
	names := make([]string, 0, 16)
	for name := range w.header {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		switch {
		case !httpguts.ValidHeaderFieldName(name), slices.Contains(w.trailers, name): // as with http.TrailerPrefix
		case name == fasthttp.HeaderTrailer, name == fasthttp.HeaderTransferEncoding:
		default:
			for _, value := range w.header[name] {
				head.Add(name, value)
			}
		}
	}
	switch types, decided := w.header[fasthttp.HeaderContentType]; {
	case decided && len(types) == 0:
		head.SetNoDefaultContentType(true)
	case !decided && w.hasBody:
		head.SetContentType(http.DetectContentType(w.ctx.Response.Body()))
	}
}

func (w *responseWriter) announceTrailer(head *fasthttp.ResponseHeader) {
	for _, list := range w.header[fasthttp.HeaderTrailer] {
		for name := range strings.SplitSeq(list, ",") {
			name = http.CanonicalHeaderKey(strings.TrimSpace(name))
			if name != "" && head.AddTrailer(name) == nil {
				w.trailers = append(w.trailers, name)
			}
		}
	}
}

// trailer returns the fields that were announced, and those with http.TrailerPrefix.
func (w *responseWriter) trailer() (trailer http.Header) {
	for key, values := range w.header {
		name, isPrefixed := strings.CutPrefix(key, http.TrailerPrefix)
		if !isPrefixed && !slices.Contains(w.trailers, name) {
			continue
		}
		if trailer == nil {
			trailer = make(http.Header)
		}
		trailer[name] = append(trailer[name], values...)
	}
	return trailer
}

func addTrailer(head *fasthttp.ResponseHeader, trailer http.Header) {
	for name, values := range trailer {
		if head.AddTrailer(name) != nil {
			continue
		}
		for _, value := range values {
			head.Add(name, value)
		}
	}
}
