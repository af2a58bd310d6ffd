package http1

// Error is a reason to refuse a message. Its text never quotes the input.
type Error struct {
	Status int    // the status code that answers a request with this fault
	Reason string // one line that names the cause
}

// Error returns the reason.
func (e *Error) Error() string { return e.Reason }

// Faults that callers raise too, or tell apart.
var (
	ErrIncomplete    = &Error{400, "the connection ended in the middle of a message"}
	ErrHeadTooLarge  = &Error{431, "header fields are too large"}
	ErrTooManyFields = &Error{431, "too many header fields"}
	ErrBodyTooLarge  = &Error{413, "body is too large"}
)

var (
	errTargetTooLong = &Error{414, "request target is too long"}
	errMethod        = &Error{400, "request line does not start with a valid method"}
	errTLS           = &Error{400, "received a TLS handshake on a port that speaks plain HTTP"}
	errRequestLine   = &Error{400, "request line is not a method, a target and a version with one space between each"}
	errTargetByte    = &Error{400, "request target contains a control character"}
	errTargetForm    = &Error{400, "request target is neither a path nor an absolute URL"}
	errAuthority     = &Error{400, "request target has an invalid host"}
	errNoPort        = &Error{400, "the target of CONNECT has no valid port"}
	errVersion       = &Error{400, "malformed HTTP version"}
	errMajorVersion  = &Error{505, "only HTTP/1.0 and HTTP/1.1 are supported here"}
	errStatusLine    = &Error{400, "malformed status line"}
	errLineEnd       = &Error{400, "a line ends in LF alone where CRLF is in use, or the reverse"}
	errFolded        = &Error{400, "header line starts with whitespace"}
	errFieldName     = &Error{400, "header line does not start with a valid name and a colon"}
	errFieldValue    = &Error{400, "header value contains a control character"}
	errNoHost        = &Error{400, "missing Host header"}
	errManyHosts     = &Error{400, "more than one Host header"}
	errHost          = &Error{400, "invalid Host header"}
	errLength        = &Error{400, "Content-Length is not a valid number"}
	errManyLengths   = &Error{400, "Content-Length headers disagree"}
	errTwoFramings   = &Error{400, "both Transfer-Encoding and Content-Length are present"}
	errCodingInOld   = &Error{400, "Transfer-Encoding is not allowed in HTTP/1.0"}
	errNotChunked    = &Error{400, "Transfer-Encoding must name chunked once, and last"}
	errCoding        = &Error{501, "no transfer coding but chunked is supported"}
	errExpectation   = &Error{417, "no expectation but 100-continue is supported"}
	errChunkSize     = &Error{400, "malformed chunk size"}
	errChunkExt      = &Error{400, "malformed chunk extension"}
	errChunkPadding  = &Error{400, "chunk extensions are too large"}
	errChunkEnd      = &Error{400, "chunk data is not followed by CRLF"}
)
