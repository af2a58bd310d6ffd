package fields

import "cmp"

// DefaultContentType is the type of a response's body whose handler names none.
const DefaultContentType = "text/plain; charset=utf-8"

// A Response is the Header of a response.
type Response Header

// Header returns r as a Header.
func (r *Response) Header() *Header { return (*Header)(r) }

// StatusCode returns the status code, by default 200.
func (r *Response) StatusCode() int { return cmp.Or(r.Status, 200) }

// ConnectionClose reports whether the handler wants the connection to end.
func (r *Response) ConnectionClose() bool { return r.Closes }

// HasTrailer reports whether any field is announced as a trailer.
func (r *Response) HasTrailer() bool {
	return (!r.lacks(nameBit("Trailer")) || r.Trailer != nil) && len(r.Header().TrailerNames()) > 0
}

// Framing is what a server decides about a response, whatever the handler set.
type Framing struct {
	Length    int64  // bytes of body, Chunked, or UntilClose for no framing field
	Close     bool   // write Connection: close, unless a 101 says Upgrade
	KeepAlive bool   // write Connection: keep-alive, for HTTP/1.0
	Date      []byte // written unless empty or the handler set its own
	Server    string // written unless empty or the handler set its own
}

// A Layout says which fields the head of a response has on the wire: the stored ones
// that Sends accepts, and then the added ones. An encoder adds the body's length in its
// own way, and leaves out the fields that its protocol forbids.
type Layout struct {
	// Verbatim says that every stored field is sent, that no value holds a control
	// character, and that Text is exactly their lines. Otherwise an encoder must replace
	// control characters as CleanValue does. It must always do so for Framing.Server.
	Verbatim bool

	AddsServer      bool // Framing.Server
	AddsDate        bool // Framing.Date
	AddsContentType bool // DefaultContentType
	AddsConnection  bool // close or keep-alive, which replaces the stored field

	// Trailer has the names for a Trailer field. Their fields are held back from the
	// head. It is nil unless the length is Chunked, and lasts until r changes.
	Trailer [][]byte
}

// serverNames covers the fields, other than Content-Type, that a server may write itself.
var serverNames = nameBit("Content-Length") | nameBit("Transfer-Encoding") | nameBit("Trailer") |
	nameBit("Connection") | nameBit("Date") | nameBit("Server")

// Layout decides which fields the head has, and overwrites l with that.
func (r *Response) Layout(f *Framing, l *Layout) {
	status := r.StatusCode()
	*l = Layout{}
	if f.Length == Chunked {
		l.Trailer = r.Header().TrailerNames()
	}
	l.Verbatim = r.lacks(serverNames) && l.Trailer == nil
	if !l.Verbatim {
		r.Header().NormalizeReceivedNames()
	}
	l.AddsServer = f.Server != "" && (l.Verbatim || !r.Has("Server"))
	l.AddsDate = len(f.Date) > 0 && (l.Verbatim || !r.Has("Date"))
	l.AddsContentType = !r.NoDefaultContentType && f.Length != 0 && StatusAllowsBody(status) && !r.Has("Content-Type")
	l.AddsConnection = (f.Close || f.KeepAlive) && (status != 101 || !r.ListHas("Connection", "upgrade"))
}

// Sends reports whether the stored field i is part of the head.
func (r *Response) Sends(i int, l *Layout) bool {
	switch RoleOf(asString(r.Name(i))) {
	case RoleContentLength, RoleTransferEncoding, RoleTrailer:
		return false
	case RoleConnection:
		return !l.AddsConnection
	}
	return !r.Header().BelongsInTrailer(i, l.Trailer)
}
