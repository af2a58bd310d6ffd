package message

import "github.com/tinehttp/tine/internal/quirks"

// This file is how package compat gets fasthttp's behaviour from these types.

// UseFasthttpQuirks gives all values of this package fasthttp's behaviour where tine's own
// differs, for the rest of the process. Only an init function may call it.
func UseFasthttpQuirks() { quirks.Enabled = true }

// hasQuirks reports whether h behaves as fasthttp's headers do.
func (h *header) hasQuirks() bool { return quirks.Enabled && !h.isNative }

func responseHasQuirks(resp *Response) bool { return resp.Header.hasQuirks() }

func setNative(resp *Response, native bool) { resp.Header.isNative = native }

// IgnoreDate makes Set and Add ignore Date until the next Reset, as the API of compat does.
func IgnoreDate(h *ResponseHeader) { h.ignoresDate = true }

// Imitate gives a received head the quirks of the API of compat, with two more until the
// next Reset. ContentLength is -2 if no length is declared. The first use of the cookies
// drops those with a backslash or a stray quote.
func Imitate(h *RequestHeader) { h.tellsUnframed, h.screensCookies, h.isNative = true, true, false }

// RequestURL is req.URI(), or the reason why that names no host.
func RequestURL(req *Request) (*URI, error) { return requestURL(req) }

// ClearResponse empties resp but keeps its settings, such as StreamBody.
func ClearResponse(resp *Response) { clearResponse(resp) }

// RequestValues is PeekAll, but leaves alone a list that a handler got from that.
func RequestValues(h *RequestHeader, name string) [][]byte { return requestValues(h, name) }

// ResponseListHas reports whether any field of this name lists token.
func ResponseListHas(h *ResponseHeader, name, token string) bool {
	return responseListHas(h, name, token)
}
