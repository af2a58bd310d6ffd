package fasthttp

import (
	"cmp"
	"errors"
	"io"
	"math"
	"time"

	"github.com/tinehttp/tine"
)

// writeTimeoutKey carries RequestConfig.WriteTimeout from admit to handle.
type writeTimeoutKey struct{}

// admit applies the fields that bear on a request before its body is read.
func (s *Server) admit(ctx *RequestCtx) tine.Admission {
	header := &ctx.Request.Header
	if header.ContentLength() == -1 {
		header.Del(HeaderContentLength) // whoever forwards the request must not send both
	}
	quirks.Adopt(header, s.DisableHeaderNamesNormalizing)
	switch length := header.ContentLength(); {
	case length == -2 && !header.IsGet() && !header.IsHead():
		header.SetContentLength(0)
	case length == 0 && s.StreamRequestBody:
		ctx.Request.SetBodyStream(emptyBody{}, 0)
	}
	if s.Name != "" {
		ctx.Response.Header.SetServer(s.Name)
	}
	if !s.NoDefaultDate {
		quirks.IgnoreDate(&ctx.Response.Header)
	}
	s.prepareResponse(ctx)

	var config RequestConfig
	if s.HeaderReceived != nil {
		config = s.HeaderReceived(header)
		if header.ConnectionClose() {
			ctx.SetConnectionClose()
		}
		if config.WriteTimeout > 0 {
			ctx.SetUserValue(writeTimeoutKey{}, config.WriteTimeout)
		}
	}
	verdict := tine.Admission{StreamBody: s.StreamRequestBody, MaxBodySize: int64(max(config.MaxRequestBodySize, 0))}
	if verdict.MaxBodySize == 0 && !s.StreamRequestBody {
		verdict.MaxBodySize = int64(cmp.Or(max(s.MaxRequestBodySize, 0), DefaultMaxRequestBodySize))
	}
	if s.GetOnly {
		if !header.IsGet() && !header.IsHead() {
			ctx.Error("only GET and HEAD are allowed\n", StatusMethodNotAllowed)
			ctx.Response.Header.Set(HeaderAllow, "GET, HEAD")
			s.reportUnread(ctx, ErrGetOnly)
			return tine.Admission{Refuse: true}
		}
		head := cmp.Or(max(s.ReadBufferSize, 0), tine.DefaultMaxHeaderBytes)
		if config.MaxRequestBodySize <= 0 {
			verdict.MaxBodySize = int64(min(head, cmp.Or(max(s.MaxRequestBodySize, 0), head)))
		}
	}
	if status := s.expectation(ctx); status != StatusContinue {
		ctx.SetStatusCode(status)
		ctx.SetConnectionClose()
		return tine.Admission{Refuse: true}
	}
	timeBody(ctx, cmp.Or(max(config.ReadTimeout, 0), s.ReadTimeout))
	return verdict
}

// An emptyBody is the stream of a request that declares a length of zero.
type emptyBody struct{}

func (emptyBody) Read([]byte) (int, error) { return 0, io.EOF }

func (s *Server) expectation(ctx *RequestCtx) (status int) {
	switch {
	case (s.ExpectHandler == nil && s.ContinueHandler == nil) || !ctx.Request.MayContinue():
	case s.ExpectHandler != nil:
		return s.ExpectHandler(ctx)
	case !s.ContinueHandler(&ctx.Request.Header):
		return StatusExpectationFailed
	}
	return StatusContinue
}

// timeBody puts a positive timeout in the place of the minimum rate.
func timeBody(ctx *RequestCtx, timeout time.Duration) {
	if timeout <= 0 {
		return
	}
	if length := ctx.Request.Header.ContentLength(); length > 0 || length == -1 {
		_ = ctx.SetReadDeadline(time.Now().Add(timeout)) // a closed connection fails the read too
	}
}

// prepareResponse comes after the handler too, which may have reset the response.
func (s *Server) prepareResponse(ctx *RequestCtx) {
	if s.DisableHeaderNamesNormalizing {
		ctx.Response.Header.DisableNormalizing()
	}
	if s.NoDefaultContentType {
		ctx.Response.Header.SetNoDefaultContentType(true)
	}
}

func (s *Server) handle(ctx *RequestCtx) {
	writeTimeout, own := ctx.UserValue(writeTimeoutKey{}).(time.Duration)
	if own {
		ctx.RemoveUserValue(writeTimeoutKey{})
	}
	if header := &ctx.Request.Header; header.ContentLength() == -1 && reframes(header) {
		ctx.Error("a trailer may not frame or route the request\n", StatusBadRequest)
		s.reportUnread(ctx, ErrBadTrailer)
		return
	}
	s.Handler(ctx)
	if ctx.LastTimeoutErrorResponse() != nil { // ctx is another goroutine's now
		return
	}
	s.prepareResponse(ctx)
	describeBody(ctx)
	last := s.DisableKeepalive || (s.MaxRequestsPerConn > 0 && ctx.ConnRequestNum() >= uint64(s.MaxRequestsPerConn))
	if last && !ctx.Hijacked() {
		ctx.SetConnectionClose()
	}
	if own {
		_ = ctx.SetWriteDeadline(time.Now().Add(writeTimeout)) // a closed connection fails the write too
	}
}

// describeBody takes the limit of a reader for its length, and gives no default type to an
// answer to HEAD that tells of no body.
func describeBody(ctx *RequestCtx) {
	resp := &ctx.Response
	switch stream := resp.BodyStream().(type) {
	case nil:
		if ctx.IsHead() && len(resp.Body()) == 0 && resp.Header.ContentLength() == 0 {
			resp.Header.SetNoDefaultContentType(true)
		}
	case *io.LimitedReader:
		if resp.Header.ContentLength() < 0 && stream.N >= 0 && stream.N <= math.MaxInt {
			resp.Header.SetContentLength(int(stream.N))
		}
	}
}

func (s *Server) responding() (name string, omitDate bool, timeout time.Duration) {
	name = s.Name
	if name == "" && !s.NoDefaultServerHeader {
		name = "fasthttp"
	}
	return name, s.NoDefaultDate, s.WriteTimeout
}

func (s *Server) formValue(ctx *RequestCtx, key string) []byte {
	if s.FormValueFunc != nil {
		return s.FormValueFunc(ctx, key)
	}
	return ctx.Request.FormValue(key)
}

// reframes reports whether a trailer has a field that only a head may have. tine
// ignores those, but programs count on a refusal.
func reframes(header *RequestHeader) bool {
	for _, name := range [...]string{HeaderContentLength, HeaderTransferEncoding, HeaderHost} {
		if header.PeekTrailer(name) != nil {
			return true
		}
	}
	return false
}

// handleFault leaves a panic or an overload to tine: ErrorHandler expects neither.
func (s *Server) handleFault(ctx *RequestCtx, err error) {
	s.prepareResponse(ctx)
	if refusal, ok := errors.AsType[*tine.RequestError](err); ok && refusal.Status != StatusServiceUnavailable {
		s.reportUnread(ctx, s.translate(err))
	}
}

// reportUnread offers the refusal in ctx.Response to ErrorHandler.
func (s *Server) reportUnread(ctx *RequestCtx, err error) {
	if s.LogAllErrors {
		(*serverLogger)(s).Printf("error when serving connection %v<->%v: %v", ctx.LocalAddr(), ctx.RemoteAddr(), err)
	}
	if s.ErrorHandler != nil {
		ctx.ResetBody()
		s.ErrorHandler(ctx, err)
	}
	if ctx.LastTimeoutErrorResponse() == nil && !isMultiplexed(ctx) {
		ctx.SetConnectionClose()
	}
}

// isMultiplexed asks TLS, since a request whose head was refused names no protocol.
func isMultiplexed(ctx *RequestCtx) bool {
	state := ctx.TLSConnectionState()
	return state != nil && state.NegotiatedProtocol == "h2"
}

// NetHttpFormValueFunc is a FormValueFunc that prefers the body to the query, as net/http does.
var NetHttpFormValueFunc = func(ctx *RequestCtx, key string) []byte { //nolint:revive // the name is the API's
	if form, err := ctx.MultipartForm(); err == nil && len(form.Value[key]) > 0 {
		return []byte(form.Value[key][0])
	}
	for _, args := range [...]*Args{ctx.PostArgs(), ctx.QueryArgs()} {
		if value := args.Peek(key); len(value) > 0 {
			return value
		}
	}
	return nil
}
