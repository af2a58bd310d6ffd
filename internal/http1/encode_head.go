package http1

import "github.com/tinehttp/tine/internal/fields"

// AppendResponseHead appends an HTTP/1.1 status line, the fields and the empty line.
// The fields announced as a trailer are held back if the body is chunked, and are
// ordinary fields if not.
func AppendResponseHead(dst []byte, r *fields.Response, f *fields.Framing) []byte {
	var layout fields.Layout
	r.Layout(f, &layout)
	dst = AppendStatusLine(dst, r.StatusCode(), r.Reason.Get(r.Text, nil))
	if layout.Verbatim {
		dst = append(dst, r.Text...)
	} else {
		for i := range r.Fields {
			if r.Sends(i, &layout) {
				dst = AppendField(dst, r.Name(i), r.Value(i))
			}
		}
	}
	if layout.AddsServer {
		dst = AppendField(dst, "Server", f.Server)
	}
	if layout.AddsDate {
		dst = append(dst, "Date: "...)
		dst = append(dst, f.Date...)
		dst = append(dst, CRLF...)
	}
	if layout.AddsContentType {
		dst = append(dst, "Content-Type: "+fields.DefaultContentType+CRLF...)
	}
	dst = AppendFraming(dst, f.Length)
	dst = AppendTrailerNames(dst, layout.Trailer)
	if layout.AddsConnection {
		dst = appendConnection(dst, r, f.Close)
	}
	return append(dst, CRLF...)
}

// appendConnection says whether the connection ends, in place of the handler. Its other
// options stay, since they name fields that proxies must not forward (RFC 9110 7.6.1).
// All share one line, since Python's http.client reads only the first.
func appendConnection(dst []byte, r *fields.Response, closes bool) []byte {
	dst = append(dst, "Connection: "...)
	start := len(dst)
	for i := r.Index("Connection", 0); i >= 0; i = r.Index("Connection", i+1) {
		for list := r.Value(i); len(list) > 0; {
			var option []byte
			option, list = fields.CutElement(list)
			if len(option) > 0 && !fields.EqualFold(option, "close") && !fields.EqualFold(option, "keep-alive") {
				dst = append(dst, option...)
				dst = append(dst, ", "...)
			}
		}
	}
	fields.CleanValue(dst[start:])
	if closes {
		return append(dst, "close\r\n"...)
	}
	return append(dst, "keep-alive\r\n"...)
}

// AppendTrailerNames appends the Trailer field, if there are names for it.
func AppendTrailerNames(dst []byte, names [][]byte) []byte {
	if len(names) == 0 {
		return dst
	}
	dst = append(dst, "Trailer: "...)
	dst = fields.AppendList(dst, names)
	return append(dst, CRLF...)
}

// AppendTrailer appends the fields of a response's trailer, and the empty line.
func AppendTrailer(dst []byte, r *fields.Response) []byte { return AppendTrailerOf(dst, r.Header()) }

// AppendTrailerOf is AppendTrailer for any message.
func AppendTrailerOf(dst []byte, h *fields.Header) []byte {
	h.EachSentInTrailer(func(name, value []byte) { dst = AppendField(dst, name, value) })
	return append(dst, CRLF...)
}
