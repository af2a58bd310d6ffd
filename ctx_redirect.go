package tine

import (
	"bytes"

	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/message"
)

// Redirect sets Location to uri, and the status. A uri without a host is resolved against
// the request's path and sent as a path, so the client keeps its scheme and host, whatever
// proxy lies between. A malformed uri leads back to this request. A status that is
// neither a 3xx nor 201 becomes 302.
func (ctx *RequestCtx) Redirect(uri string, statusCode int) {
	target := message.AcquireURI()
	defer message.ReleaseURI(target)
	ctx.URI().CopyTo(target)
	if ctx.hasQuirks() {
		ctx.redirectAbsolutely(target, uri, statusCode)
		return
	}
	ctx.Response.Header.SetBytesV(HeaderLocation, msgops.Location(target, uri))
	if statusCode/100 != 3 && statusCode != StatusCreated {
		statusCode = StatusFound
	}
	ctx.SetStatusCode(statusCode)
}

// RedirectBytes is Redirect for bytes.
func (ctx *RequestCtx) RedirectBytes(uri []byte, statusCode int) {
	ctx.Redirect(string(uri), statusCode)
}

// redirectAbsolutely is Redirect as fasthttp has it. target is a copy of the request's URI.
func (ctx *RequestCtx) redirectAbsolutely(target *URI, uri string, statusCode int) {
	target.DisablePathNormalizing = len(ctx.Host()) > 0 // without a host, "//" would start one
	_ = target.Resolve(uri)                             // a malformed one leads back to this request
	location := target.FullURI()
	if len(target.Host()) == 0 { // an HTTP/1.0 request may name none
		location = bytes.TrimPrefix(location, []byte(string(ctx.URI().Scheme())+"://"))
	}
	ctx.Response.Header.SetBytesV(HeaderLocation, location)

	switch statusCode {
	case StatusMovedPermanently, StatusSeeOther, StatusTemporaryRedirect, StatusPermanentRedirect:
		ctx.SetStatusCode(statusCode)
	default:
		ctx.SetStatusCode(StatusFound)
	}
}
