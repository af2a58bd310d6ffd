package tine

import (
	"iter"
	"mime/multipart"
	"time"

	"github.com/tinehttp/tine/message"
)

// This file repeats package message, so that a handler needs one import.

type (
	// Request is an HTTP request; see [message.Request].
	Request = message.Request
	// RequestHeader is a request's line and header fields; see [message.RequestHeader].
	RequestHeader = message.RequestHeader
	// Response is an HTTP response; see [message.Response].
	Response = message.Response
	// ResponseHeader is a response's status and header fields; see [message.ResponseHeader].
	ResponseHeader = message.ResponseHeader
	// URI is a parsed URI; see [message.URI].
	URI = message.URI
	// Args holds the arguments of a query or a form; see [message.Args].
	Args = message.Args
	// Cookie is a cookie that a response sets; see [message.Cookie].
	Cookie = message.Cookie
	// CookieSameSite is the SameSite attribute of a cookie; see [message.CookieSameSite].
	CookieSameSite = message.CookieSameSite
	// StreamWriter writes a body piece by piece; see [message.StreamWriter].
	StreamWriter = message.StreamWriter
)

// Values of CookieSameSite.
const (
	CookieSameSiteDisabled    = message.CookieSameSiteDisabled
	CookieSameSiteDefaultMode = message.CookieSameSiteDefaultMode
	CookieSameSiteLaxMode     = message.CookieSameSiteLaxMode
	CookieSameSiteStrictMode  = message.CookieSameSiteStrictMode
	CookieSameSiteNoneMode    = message.CookieSameSiteNoneMode
)

// Expiry times for Cookie.SetExpire: one that deletes the cookie, and none.
var (
	CookieExpireDelete    = message.CookieExpireDelete
	CookieExpireUnlimited = message.CookieExpireUnlimited
)

// The errors of package message, which says what each means.
var (
	ErrBodyTooLarge               = message.ErrBodyTooLarge
	ErrContentEncodingUnsupported = message.ErrContentEncodingUnsupported
	ErrNoMultipartForm            = message.ErrNoMultipartForm
	ErrMissingFile                = message.ErrMissingFile
	ErrNoArgValue                 = message.ErrNoArgValue
	ErrNoCookies                  = message.ErrNoCookies
	ErrInvalidCookieValue         = message.ErrInvalidCookieValue
	ErrBadTrailer                 = message.ErrBadTrailer
	ErrInvalidURI                 = message.ErrInvalidURI
)

// AcquireRequest returns an empty Request, which is the caller's until ReleaseRequest.
func AcquireRequest() *Request { return message.AcquireRequest() }

// ReleaseRequest recycles req. Neither it nor its bytes may be used afterwards.
func ReleaseRequest(req *Request) { message.ReleaseRequest(req) }

// AcquireResponse returns an empty Response, which is the caller's until ReleaseResponse.
func AcquireResponse() *Response { return message.AcquireResponse() }

// ReleaseResponse recycles resp. Neither it nor its bytes may be used afterwards.
func ReleaseResponse(resp *Response) { message.ReleaseResponse(resp) }

// AcquireURI returns an empty URI, which is the caller's until ReleaseURI.
func AcquireURI() *URI { return message.AcquireURI() }

// ReleaseURI recycles uri. Neither it nor its bytes may be used afterwards.
func ReleaseURI(uri *URI) { message.ReleaseURI(uri) }

// AcquireArgs returns an empty Args, which is the caller's until ReleaseArgs.
func AcquireArgs() *Args { return message.AcquireArgs() }

// ReleaseArgs recycles args. Neither it nor its bytes may be used afterwards.
func ReleaseArgs(args *Args) { message.ReleaseArgs(args) }

// AcquireCookie returns an empty Cookie, which is the caller's until ReleaseCookie.
func AcquireCookie() *Cookie { return message.AcquireCookie() }

// ReleaseCookie recycles cookie. Neither it nor its bytes may be used afterwards.
func ReleaseCookie(cookie *Cookie) { message.ReleaseCookie(cookie) }

// StatusMessage returns the reason phrase of a status code.
func StatusMessage(statusCode int) string { return message.StatusMessage(statusCode) }

// AppendHTTPDate appends date in the form that header fields use.
func AppendHTTPDate(dst []byte, date time.Time) []byte { return message.AppendHTTPDate(dst, date) }

// ParseHTTPDate parses a date in any of the forms that header fields use.
func ParseHTTPDate(date []byte) (time.Time, error) { return message.ParseHTTPDate(date) }

// SaveMultipartFile stores an uploaded file at path, where it outlasts the request.
func SaveMultipartFile(file *multipart.FileHeader, path string) error {
	return message.SaveMultipartFile(file, path)
}

// The compiler inlines a method of an aliased type only in a package that imports
// its home, or if the package of the alias has inlined it too. An iterator that is
// not inlined sends the body of each loop over it to the heap. So this names them
// all, for the sake of programs that import nothing but this package.
//
//nolint:unused // it only has to be compiled
func inlineIterators(req *RequestHeader, resp *ResponseHeader, args *Args) ([]iter.Seq2[[]byte, []byte], iter.Seq[[]byte]) {
	return []iter.Seq2[[]byte, []byte]{req.All(), req.AllInOrder(), req.Cookies(), resp.All(), resp.Cookies(), args.All()}, req.Trailers()
}
