package compress

import (
	"bytes"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/codec"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/msgops"
)

const (
	unknownLength = -1

	// maxRemembered is the longest Accept-Encoding whose outcome is kept for the next request.
	maxRemembered = 128
)

// A requestState is the wrapper's state for one request, until the handler returns.
type requestState struct {
	*wrapper
	hook, outerHook tine.FlushHook

	accepted []byte       // the Accept-Encoding that gave coding and level, or empty
	coding   codec.Coding // empty if the client accepts none
	level    int
	isHead   bool
	tags     tagEditor
	decided  bool               // the header is final
	stream   *streamEncoder     // of the body that is being compressed piece by piece, if any
	memory   *limit.Reservation // of the request; nil without a server
	whole    encoder            // for a body that is in memory
}

func (w *wrapper) begin(ctx *tine.RequestCtx) *requestState {
	x, ok := w.states.Get().(*requestState)
	if !ok {
		x = &requestState{wrapper: w}
		x.hook = x.flush
	}
	h := &ctx.Request.Header
	x.memory = msgops.Reservation(&ctx.Request)
	x.isHead = h.IsHead()
	x.decided = false
	var room [2][]byte
	accepted, hasConditions := scanRequest(room[:0], msgops.RequestFields(h))
	x.negotiate(accepted)
	x.tags.reset()
	if hasConditions {
		x.editConditions(h)
	}
	x.outerHook = ctx.SwapFlushHook(x.hook)
	return x
}

// scanRequest appends the values of Accept-Encoding, and reports whether there is a field for
// editConditions. It takes one pass, in which the length rules out most names.
func scanRequest(accepted [][]byte, stored *fields.Header) (_ [][]byte, hasConditions bool) {
	for i, field := range stored.Fields {
		switch int(field.Name.End - field.Name.Start) {
		case len(tine.HeaderAcceptEncoding):
			if fields.EqualFold(stored.Name(i), tine.HeaderAcceptEncoding) {
				accepted = append(accepted, stored.Value(i))
			}
		case len(tine.HeaderIfNoneMatch):
			hasConditions = hasConditions || fields.EqualFold(stored.Name(i), tine.HeaderIfNoneMatch)
		case len(tine.HeaderIfMatch):
			hasConditions = hasConditions || fields.EqualFold(stored.Name(i), tine.HeaderIfMatch)
		case len(tine.HeaderRange):
			hasConditions = hasConditions || fields.EqualFold(stored.Name(i), tine.HeaderRange)
		}
	}
	return accepted, hasConditions
}

// negotiate sets the coding. Clients send few different values, so it remembers the last.
func (x *requestState) negotiate(accepted [][]byte) {
	isShort := len(accepted) == 1 && len(accepted[0]) <= maxRemembered
	if isShort && bytes.Equal(accepted[0], x.accepted) && len(x.accepted) > 0 {
		return
	}
	x.accepted = x.accepted[:0]
	if isShort {
		x.accepted = append(x.accepted, accepted[0]...)
	}
	x.coding = ""
	if i := codec.Negotiate(accepted, x.names); i >= 0 {
		x.coding = x.names[i]
		x.level = x.levels[i]
	}
}

// editConditions makes a request's conditions and range fit the handler's own body.
func (x *requestState) editConditions(h *tine.RequestHeader) {
	hasCompressed := !x.keepsTags && x.tags.unmarkConditions(h, x.coding)
	if asksForBytes(h) && (hasCompressed || (x.coding != "" && x.resumesAnyCoding(h))) {
		h.Del(tine.HeaderRange) // the handler would cut it from other bytes than the client has
	}
}

// end also runs after a panic.
func (x *requestState) end(ctx *tine.RequestCtx) {
	if hasTimedOut(ctx) {
		return
	}
	ctx.SwapFlushHook(x.outerHook)
	if x.stream != nil {
		x.stream.release()
	}
	x.stream = nil
	x.outerHook = nil
	x.memory = nil
	x.states.Put(x)
}

// flush replaces what the handler has written with its encoding.
func (x *requestState) flush(ctx *tine.RequestCtx) error {
	resp := &ctx.Response
	if !x.decided {
		x.startStream(resp)
	}
	if x.stream != nil && !resp.IsBodyStream() {
		if err := x.stream.add(resp.Body()); err != nil {
			return err
		}
		resp.SetBody(x.stream.take())
	}
	if x.outerHook != nil {
		return x.outerHook(ctx)
	}
	return nil
}

// finish deals with the response that the handler has left.
func (x *requestState) finish(resp *tine.Response) {
	switch {
	case x.decided:
	case resp.IsBodyStream():
		x.startStream(resp)
	default:
		x.compressWhole(resp)
	}
	if x.stream != nil {
		x.finishStream(resp)
	}
}

func (x *requestState) finishStream(resp *tine.Response) {
	e := x.stream
	if resp.IsBodyStream() {
		x.stream = nil
		e.wrapStream(resp)
		return
	}
	if err := e.finish(resp.Body()); err != nil {
		resp.SetBodyStream(brokenStream{err}, unknownLength)
		return
	}
	resp.SetBody(e.take())
}

// startStream fixes the header of a response whose body is not all there.
func (x *requestState) startStream(resp *tine.Response) {
	x.decided = true
	length := resp.Header.ContentLength()
	if length < 0 || (length == 0 && !resp.IsBodyStream()) {
		length = unknownLength
	}
	if !x.shouldCompress(resp, length) || !x.reserveStreamEncoder() {
		return
	}
	x.stream = x.newStreamEncoder(x.coding, x.level, length)
	if x.stream == nil {
		return
	}
	x.setEncodingFields(&resp.Header)
	resp.Header.SetContentLength(unknownLength)
}

// reserveStreamEncoder charges an encoder for the rest of the request. A client can keep
// that for as long as it likes, so it gets one only while memory is plentiful.
func (x *requestState) reserveStreamEncoder() bool {
	if x.memory == nil {
		return true
	}
	size := int64(x.coding.EncoderSize(x.level))
	budget := x.memory.Budget()
	return x.streams.Load() < x.maxStreams && budget.Used()+size <= budget.Limit()/2 && x.memory.TryReserve(size)
}

func (x *requestState) compressWhole(resp *tine.Response) {
	body := resp.Body()
	h := &resp.Header
	if x.isHead && len(body) == 0 { // the handler did not make the body
		if x.shouldCompress(resp, max(h.ContentLength(), 0)) {
			x.setEncodingFields(h)
		}
		return
	}
	if !x.shouldCompress(resp, len(body)) {
		return
	}
	// Encoding takes long enough for many handlers to be in the middle of it at once.
	working := int64(len(body) + x.coding.EncoderSize(x.level))
	if msgops.ResponseBodyIsRaw(resp) { // which nothing else counts yet
		working += int64(len(body))
	}
	if !x.memory.TryReserve(working) {
		return
	}
	defer x.memory.Shrink(working)
	e := &x.whole
	e.output = buffers.Get(len(body) / 2)
	defer e.release()
	err := e.start(x.coding, x.level)
	if err == nil {
		err = e.encodeLast(body)
	}
	if err != nil || len(e.output) >= len(body) {
		return
	}
	msgops.RecycleBody(resp) // or the large buffer would wait with the small body
	resp.SetBody(e.output)
	x.setEncodingFields(h)
}

// shouldCompress reports whether a response is to be compressed for this client. It adds
// Vary if one like it could be for any.
func (x *requestState) shouldCompress(resp *tine.Response, length int) bool {
	h := &resp.Header
	status := h.StatusCode()
	if status == tine.StatusNotModified {
		x.tags.markIfAsked(h, x.coding)
	}
	if status < tine.StatusOK || status == tine.StatusNoContent || status == tine.StatusResetContent {
		return false
	}
	if !x.compressible(h.ContentType()) && !hidesType(h) {
		return false
	}
	if forbidsEncoding(h) {
		return false
	}
	h.AddVary(tine.HeaderAcceptEncoding)
	return x.coding != "" && (length == unknownLength || length >= x.minSize) && (x.isHead || !resp.SkipBody) &&
		status != tine.StatusNotModified && status != tine.StatusPartialContent && h.Peek(tine.HeaderContentRange) == nil
}

// hidesType reports whether a response stands for a 200 whose type it does not show.
func hidesType(h *tine.ResponseHeader) bool {
	switch h.StatusCode() {
	case tine.StatusNotModified:
		return !h.HasContentType()
	case tine.StatusPartialContent:
		return h.Peek(tine.HeaderContentRange) == nil // multipart
	}
	return false
}

var (
	digests      = []string{"Content-Digest", "Repr-Digest", "Content-MD5", "Digest"}
	digestNames  = fields.NamesOf(digests...) | fields.NamesOf(tine.HeaderTrailer)
	codingNames  = fields.NamesOf(tine.HeaderContentEncoding)
	cachingNames = fields.NamesOf(tine.HeaderCacheControl)
)

// forbidsEncoding reports whether the handler has encoded the body, forbids a change, or
// vouches for the bytes.
func forbidsEncoding(h *tine.ResponseHeader) bool {
	names := msgops.ResponseHead(h).Names()
	return names.MayHaveAny(codingNames) && len(h.ContentEncoding()) > 0 ||
		names.MayHaveAny(cachingNames) && msgops.ResponseListHas(h, tine.HeaderCacheControl, "no-transform") ||
		names.MayHaveAny(digestNames) && hasDigest(h)
}

func hasDigest(h *tine.ResponseHeader) bool {
	for _, digest := range digests {
		if h.Peek(digest) != nil || msgops.ResponseListHas(h, tine.HeaderTrailer, digest) {
			return true
		}
	}
	return false
}

// setEncodingFields makes the header describe the compressed body.
func (x *requestState) setEncodingFields(h *tine.ResponseHeader) {
	h.SetContentEncoding(string(x.coding))
	h.Del(tine.HeaderContentLength)
	h.Del(tine.HeaderAcceptRanges) // a range would count other bytes
	if !x.keepsTags {
		x.tags.mark(h, x.coding)
	}
}
