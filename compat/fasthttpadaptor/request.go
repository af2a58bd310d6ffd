package fasthttpadaptor

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/valyala/fasthttp"
)

// ConvertNetHTTPRequestToFastHTTPRequest copies r into req, which it does not reset. The
// body becomes req's stream, unread. Framing comes from r's fields, never from its header.
func ConvertNetHTTPRequestToFastHTTPRequest(r *http.Request, req *fasthttp.Request) {
	h := &req.Header
	h.SetMethod(cmp.Or(r.Method, http.MethodGet))
	for name, values := range r.Header {
		switch http.CanonicalHeaderKey(name) {
		case fasthttp.HeaderHost, fasthttp.HeaderContentLength, fasthttp.HeaderTransferEncoding, fasthttp.HeaderTrailer:
			continue
		}
		for _, value := range values {
			h.Add(name, value)
		}
	}
	h.SetNoDefaultContentType(len(h.Peek(fasthttp.HeaderContentType)) == 0)
	copyTarget(r, req)
	if r.Close {
		h.SetConnectionClose()
	}
	if chunked := attachBody(r, req); r.ProtoMajor == 1 && r.ProtoMinor == 0 && !chunked {
		h.SetProtocol("HTTP/1.0")
	}
}

func copyTarget(r *http.Request, req *fasthttp.Request) {
	u := cmp.Or(r.URL, &url.URL{})
	host := cmp.Or(r.Host, u.Host)
	target := r.RequestURI
	switch {
	case target != "" && u.User == nil: // a target must not hold credentials
	case r.Method == http.MethodConnect && u.Path == "":
		target = cmp.Or(u.Opaque, host)
	default:
		target = u.RequestURI()
	}
	req.SetRequestURI(target)
	req.Header.SetHost(host)
	if u.User != nil && len(req.Header.Peek(fasthttp.HeaderAuthorization)) == 0 {
		password, _ := u.User.Password()
		req.Header.Set(fasthttp.HeaderAuthorization, "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	scheme := u.Scheme
	if scheme == "" && r.TLS != nil {
		scheme = "https"
	}
	if scheme != "" && scheme != "http" {
		req.URI().SetScheme(scheme)
	}
}

func attachBody(r *http.Request, req *fasthttp.Request) (chunked bool) {
	if r.Body == nil || r.Body == http.NoBody {
		return false
	}
	body := &requestBody{Reader: r.Body, Closer: r.Body, from: r, to: &req.Header}
	size := int(r.ContentLength)
	chunked = size <= 0 || int64(size) != r.ContentLength || len(r.Trailer) > 0 || slices.Contains(r.TransferEncoding, "chunked")
	if chunked {
		size = -1
	}
	req.SetBodyStream(body, size)
	for name := range r.Trailer {
		if req.Header.AddTrailer(name) == nil {
			body.trailers = append(body.trailers, name)
		}
	}
	body.copyTrailer()
	return chunked
}

// A requestBody copies the trailer at its end, which is when net/http has the values.
type requestBody struct {
	io.Reader
	io.Closer
	from     *http.Request
	to       *fasthttp.RequestHeader
	trailers []string
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		b.copyTrailer()
	}
	return n, err
}

func (b *requestBody) copyTrailer() {
	for _, name := range b.trailers {
		b.to.Del(name)
		for _, value := range b.from.Trailer[name] {
			b.to.Add(name, value)
		}
	}
}
