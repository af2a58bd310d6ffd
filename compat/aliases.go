package fasthttp

import (
	"mime/multipart"
	"time"

	"github.com/tinehttp/tine"
)

// The data types are tine's own, so values pass freely between the two packages.
type (
	// RequestCtx is one request and the response to it.
	RequestCtx = tine.RequestCtx
	// RequestHandler answers one request.
	RequestHandler = tine.RequestHandler
	// HijackHandler takes a connection over once its response is sent.
	HijackHandler = tine.HijackHandler
	// Logger receives the server's messages.
	Logger = tine.Logger
	// ConnState is what Server.ConnState is told.
	ConnState = tine.ConnState
	// Request is an HTTP request.
	Request = tine.Request
	// RequestHeader is a request's line and header fields.
	RequestHeader = tine.RequestHeader
	// Response is an HTTP response.
	Response = tine.Response
	// ResponseHeader is a response's status and header fields.
	ResponseHeader = tine.ResponseHeader
	// URI is a parsed URI.
	URI = tine.URI
	// Args holds the arguments of a query or a form.
	Args = tine.Args
	// Cookie is a cookie that a response sets.
	Cookie = tine.Cookie
	// CookieSameSite is the SameSite attribute of a cookie.
	CookieSameSite = tine.CookieSameSite
	// StreamWriter writes a body piece by piece.
	StreamWriter = tine.StreamWriter
)

// Values of ConnState.
const (
	StateNew      = tine.StateNew
	StateActive   = tine.StateActive
	StateIdle     = tine.StateIdle
	StateHijacked = tine.StateHijacked
	StateClosed   = tine.StateClosed
)

// Values of CookieSameSite.
const (
	CookieSameSiteDisabled    = tine.CookieSameSiteDisabled
	CookieSameSiteDefaultMode = tine.CookieSameSiteDefaultMode
	CookieSameSiteLaxMode     = tine.CookieSameSiteLaxMode
	CookieSameSiteStrictMode  = tine.CookieSameSiteStrictMode
	CookieSameSiteNoneMode    = tine.CookieSameSiteNoneMode
)

// Expiry times for Cookie.SetExpire: one that deletes the cookie, and none.
var (
	CookieExpireDelete    = tine.CookieExpireDelete
	CookieExpireUnlimited = tine.CookieExpireUnlimited
)

// The errors that the data types return.
var (
	ErrBodyTooLarge               = tine.ErrBodyTooLarge
	ErrContentEncodingUnsupported = tine.ErrContentEncodingUnsupported
	ErrNoMultipartForm            = tine.ErrNoMultipartForm
	ErrMissingFile                = tine.ErrMissingFile
	ErrNoArgValue                 = tine.ErrNoArgValue
	ErrNoCookies                  = tine.ErrNoCookies
	ErrInvalidCookieValue         = tine.ErrInvalidCookieValue
	ErrBadTrailer                 = tine.ErrBadTrailer
	ErrorInvalidURI               = tine.ErrInvalidURI
)

// AcquireRequest returns an empty Request, which is the caller's until ReleaseRequest.
func AcquireRequest() *Request { return tine.AcquireRequest() }

// ReleaseRequest recycles req. Neither it nor its bytes may be used afterwards.
func ReleaseRequest(req *Request) { tine.ReleaseRequest(req) }

// AcquireResponse returns an empty Response, which is the caller's until ReleaseResponse.
func AcquireResponse() *Response { return tine.AcquireResponse() }

// ReleaseResponse recycles resp. Neither it nor its bytes may be used afterwards.
func ReleaseResponse(resp *Response) { tine.ReleaseResponse(resp) }

// AcquireURI returns an empty URI, which is the caller's until ReleaseURI.
func AcquireURI() *URI { return tine.AcquireURI() }

// ReleaseURI recycles uri. Neither it nor its bytes may be used afterwards.
func ReleaseURI(uri *URI) { tine.ReleaseURI(uri) }

// AcquireArgs returns an empty Args, which is the caller's until ReleaseArgs.
func AcquireArgs() *Args { return tine.AcquireArgs() }

// ReleaseArgs recycles args. Neither it nor its bytes may be used afterwards.
func ReleaseArgs(args *Args) { tine.ReleaseArgs(args) }

// AcquireCookie returns an empty Cookie, which is the caller's until ReleaseCookie.
func AcquireCookie() *Cookie { return tine.AcquireCookie() }

// ReleaseCookie recycles cookie. Neither it nor its bytes may be used afterwards.
func ReleaseCookie(cookie *Cookie) { tine.ReleaseCookie(cookie) }

// StatusMessage returns the reason phrase of a status code.
func StatusMessage(statusCode int) string { return tine.StatusMessage(statusCode) }

// AppendHTTPDate appends date in the form that header fields use.
func AppendHTTPDate(dst []byte, date time.Time) []byte { return tine.AppendHTTPDate(dst, date) }

// ParseHTTPDate parses a date in any of the forms that header fields use.
func ParseHTTPDate(date []byte) (time.Time, error) { return tine.ParseHTTPDate(date) }

// SaveMultipartFile stores an uploaded file at path, where it outlasts the request.
func SaveMultipartFile(file *multipart.FileHeader, path string) error {
	return tine.SaveMultipartFile(file, path)
}
