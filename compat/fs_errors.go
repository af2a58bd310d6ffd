package fasthttp

import (
	"bytes"
	"slices"
	"strings"
)

// fileFields describe a file or its framing, and so not the error that is sent in its place.
var fileFields = [...]string{
	HeaderContentType, HeaderContentEncoding, HeaderContentLength, HeaderTransferEncoding, HeaderContentRange,
	HeaderContentLocation, HeaderContentLanguage, HeaderContentDisposition, HeaderETag, HeaderLastModified,
	"Content-Digest", "Repr-Digest", "Digest", "Content-MD5",
}

// refuse answers with an error, as FS.KeepHeadersOnError asks.
func (h *fileHandler) refuse(ctx *RequestCtx, text string, status int) {
	if !h.keepsHeaders {
		ctx.Error(text, status)
		return
	}
	header := &ctx.Response.Header
	var trailers [][]byte
	for name := range header.Trailers() {
		if !slices.ContainsFunc(fileFields[:], func(field string) bool { return strings.EqualFold(field, string(name)) }) {
			trailers = append(trailers, name)
		}
	}
	header.SetBytesV(HeaderTrailer, bytes.Join(trailers, []byte(", ")))
	header.SetStatusMessage(nil)
	header.SetStatusCode(status)
	ctx.SetBodyString(text)
	header.SetContentLength(0)
	for _, name := range fileFields {
		header.Del(name)
	}
	header.SetContentType("text/plain; charset=utf-8")
}

// restateRefusal replaces an error of package static, which has its own rules for the fields
// that stay. earlier has the fields from before, and is nil unless they are to be kept.
func (h *fileHandler) restateRefusal(ctx *RequestCtx, earlier *Response) {
	header := &ctx.Response.Header
	status := header.StatusCode()
	contentRange := string(header.Peek(HeaderContentRange))
	retryAfter := string(header.Peek(HeaderRetryAfter))
	text := StatusMessage(status)
	if status == StatusRequestedRangeNotSatisfiable {
		text = "Range Not Satisfiable"
	}
	if earlier != nil {
		earlier.Header.CopyTo(header)
	}
	h.refuse(ctx, text, status)
	if contentRange != "" {
		header.Set(HeaderContentRange, contentRange)
	}
	if status == StatusServiceUnavailable && retryAfter != "" {
		header.Set(HeaderRetryAfter, retryAfter)
	}
}
