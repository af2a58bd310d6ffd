package fasthttpadaptor

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

// ConvertRequest fills in r from the request of ctx, whose whole body it reads and lends
// to r until the handler returns. forServer sets RequestURI, which a client must not have.
// It overwrites all of r but its context.
func ConvertRequest(ctx *fasthttp.RequestCtx, r *http.Request, forServer bool) error {
	target := string(ctx.RequestURI())
	u, err := parseTarget(target, ctx.IsConnect())
	if err != nil {
		return err
	}
	body := ctx.PostBody()
	*r = *new(http.Request).WithContext(r.Context())
	convertHead(ctx, r)
	r.URL = u
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	if forServer {
		r.RequestURI = target
	}
	return nil
}

func parseTarget(target string, isConnect bool) (*url.URL, error) {
	if !isConnect || strings.HasPrefix(target, "/") || strings.Contains(target, "://") {
		return url.ParseRequestURI(target)
	}
	u, err := url.ParseRequestURI("http://" + target)
	if err == nil {
		u.Scheme = ""
	}
	return u, err
}

// convertHead fills in all of r but its target and its body.
func convertHead(ctx *fasthttp.RequestCtx, r *http.Request) {
	r.Method = string(ctx.Method())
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
	r.RemoteAddr = ctx.RemoteAddr().String()
	r.TLS = ctx.TLSConnectionState()
	r.Close = ctx.Request.ConnectionClose()
	r.Trailer = trailerOf(&ctx.Request.Header)
	r.Header = headerOf(&ctx.Request.Header)
	r.TransferEncoding = r.Header[fasthttp.HeaderTransferEncoding]
	delete(r.Header, fasthttp.HeaderTransferEncoding)
}

// headerOf copies the fields but Host and Trailer. All strings share one allocation, and so
// do the slices of the names that come once.
func headerOf(h *fasthttp.RequestHeader) http.Header {
	count, size := 0, 0
	for name, value := range h.All() {
		count++
		size += len(name) + len(value)
	}
	var text strings.Builder
	text.Grow(size)
	keep := func(b []byte) string {
		text.Write(b)
		return text.String()[text.Len()-len(b):]
	}
	header := make(http.Header, count)
	values := make([]string, 0, count)
	for name, value := range h.All() {
		key := http.CanonicalHeaderKey(keep(name))
		switch earlier := header[key]; {
		case key == fasthttp.HeaderHost, key == fasthttp.HeaderTrailer:
		case earlier != nil:
			header[key] = append(earlier, keep(value))
		default:
			values = append(values, keep(value))
			header[key] = slices.Clip(values[len(values)-1:])
		}
	}
	return header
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
