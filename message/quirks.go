package message

import "github.com/tinehttp/tine/internal/quirks"

// This file is how package compat gets fasthttp's behaviour from these types.

// UseFasthttpQuirks gives all values of this package fasthttp's behaviour where tine's own
// differs, for the rest of the process. Only an init function may call it.
func UseFasthttpQuirks() { quirks.Enabled = true }

// hasQuirks reports whether h behaves as fasthttp's headers do.
func (h *header) hasQuirks() bool { return quirks.Enabled && !h.isNative }

// HasQuirks reports whether resp behaves as fasthttp's responses do.
func HasQuirks(resp *Response) bool { return resp.Header.hasQuirks() }

// SetNative decides whether resp keeps tine's own behaviour in a program that imports
// compat. It outlasts Reset.
func SetNative(resp *Response, native bool) { resp.Header.isNative = native }

// IgnoreDate makes Set and Add ignore Date until the next Reset, as the API of compat does.
func IgnoreDate(h *ResponseHeader) { h.ignoresDate = true }

// Imitate gives a received head the quirks of the API of compat, with two more until the
// next Reset. ContentLength is -2 if no length is declared. The first use of the cookies
// drops those with a backslash or a stray quote.
func Imitate(h *RequestHeader) { h.tellsUnframed, h.screensCookies, h.isNative = true, true, false }
