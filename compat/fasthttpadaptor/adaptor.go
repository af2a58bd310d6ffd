// Package fasthttpadaptor runs handlers of net/http, and converts requests to and from its.
package fasthttpadaptor

import (
	"bytes"
	"io"
	"net/http"
	"net/url"

	"github.com/tinehttp/tine/nethttp"

	"github.com/valyala/fasthttp"
)

// RequestCtxKey finds the *fasthttp.RequestCtx among the values of an adapted request's context.
var RequestCtxKey = &contextKey{"fasthttp-request-ctx"}

type contextKey struct{ name string }

// NewFastHTTPHandler returns a handler that calls h, as tine's nethttp.Handler does. Routers
// match the path as it was sent, and so h gets its doubled slashes. A path with a dot segment
// gets a 400, since it names one resource to a router and another to a guard on ctx.Path.
func NewFastHTTPHandler(h http.Handler) fasthttp.RequestHandler {
	serve := nethttp.Handler(h)
	return func(ctx *fasthttp.RequestCtx) {
		u := ctx.URI()
		var buffer [128]byte
		path := fasthttp.AppendUnquotedArg(buffer[:0], u.PathOriginal())
		switch {
		case u.DisablePathNormalizing:
		case hasDotSegment(path):
			ctx.Error("the path has a dot segment\n", fasthttp.StatusBadRequest)
			return
		case bytes.Contains(path, []byte("//")):
			u.DisablePathNormalizing = true
			defer func() { u.DisablePathNormalizing = false }()
		}
		ctx.SetUserValue(RequestCtxKey, ctx)
		defer ctx.RemoveUserValue(RequestCtxKey)
		serve(ctx)
	}
}

func hasDotSegment(path []byte) bool {
	for segment := range bytes.SplitSeq(path, []byte("/")) {
		if string(segment) == "." || string(segment) == ".." {
			return true
		}
	}
	return false
}

// NewFastHTTPHandlerFunc is NewFastHTTPHandler for a function.
func NewFastHTTPHandlerFunc(h http.HandlerFunc) fasthttp.RequestHandler { return NewFastHTTPHandler(h) }

// ConvertRequest fills in r from the request of ctx, whose whole body it reads and lends
// to r until the handler returns. forServer sets RequestURI, which a client must not have.
func ConvertRequest(ctx *fasthttp.RequestCtx, r *http.Request, forServer bool) error {
	target := string(ctx.RequestURI())
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return err
	}
	body := ctx.PostBody()
	r.Method = string(ctx.Method())
	r.URL = u
	r.Host = string(ctx.Host())
	r.Proto = string(ctx.Request.Header.Protocol())
	var known bool
	r.ProtoMajor, r.ProtoMinor, known = http.ParseHTTPVersion(r.Proto)
	if r.Proto == "HTTP/2" {
		r.ProtoMajor = 2
	} else if !known {
		r.ProtoMajor = 1
		r.ProtoMinor = 1
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	r.RemoteAddr = ctx.RemoteAddr().String()
	r.TLS = ctx.TLSConnectionState()
	r.Close = ctx.Request.ConnectionClose()
	if forServer {
		r.RequestURI = target
	}
	r.Header = make(http.Header)
	r.Trailer = trailerOf(&ctx.Request.Header)
	r.TransferEncoding = nil
	for name, value := range ctx.Request.Header.All() {
		switch key := http.CanonicalHeaderKey(string(name)); key {
		case fasthttp.HeaderHost, fasthttp.HeaderTrailer:
		case fasthttp.HeaderTransferEncoding:
			r.TransferEncoding = append(r.TransferEncoding, string(value))
		default:
			r.Header.Add(key, string(value))
		}
	}
	return nil
}

func trailerOf(h *fasthttp.RequestHeader) (trailer http.Header) {
	for _, key := range h.PeekTrailerKeys() {
		if trailer == nil {
			trailer = make(http.Header)
		}
		for _, value := range h.PeekAllTrailer(string(key)) {
			trailer.Add(string(key), string(value))
		}
	}
	return trailer
}
