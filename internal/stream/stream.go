// Package stream is the seam between a version of HTTP and the server above it. A protocol
// parses a head and passes it to an [Exchange], which runs the handler and reads and writes
// through the protocol's [Stream]. Heads cross it as fields, never as text.
//
// For each request, a protocol does this on one goroutine:
//
//	plain, body := exchange.Serve(request, fault)
//	// Encode plain, if it is not nil. Send what Finish has held back.
//	// If the response is neither plain nor finished, end the stream so that the client can tell.
//	exchange.End()
//	// Release request.Memory.
package stream

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/limit"
)

// MaxPlainBody is the longest body of a plain response.
const MaxPlainBody = 32 << 10

// An Exchange serves one request after another, from any connections of one server.
type Exchange interface {
	// Serve runs the handler for req, or refuses req if fault is not nil. It may block.
	//
	// Most responses are plain: whole, in memory and without a trailer, to a request that has
	// been read to its end. Serve returns such a response for the protocol to encode, and has
	// then written nothing but interim heads. It lasts until End. Any other response has gone
	// through req.Stream, and the result is nil.
	Serve(req *Request, fault error) (plain *Response, body []byte)

	// End follows each Serve, and lets go of the request. It may block unless the response
	// was plain. It reports whether the exchange now keeps buffers that count.
	End() (grown bool)

	// Recover is for a goroutine that is leaving through runtime.Goexit or a panic, whose
	// value it takes. It logs that, answers the request in progress if it still can, and
	// takes the place of End. Neither the exchange nor the stream may be used again.
	Recover(value any)

	// BufferSize returns the capacity of the buffers that earlier requests have grown. No
	// handler may be running.
	BufferSize() int64

	// DropBuffers lets go of them, between two requests.
	DropBuffers()
}

// A Request is what a protocol knows of a request when its head is in. It belongs to the
// protocol, and must not change between Serve and End.
type Request struct {
	Stream Stream
	Conn   *Conn
	Memory *limit.Reservation // charged for all that the request holds
	Number uint64             // its place among the connection's requests, from 1

	// Head is read only without a fault, and only until the handler starts. Its Length is
	// fields.Chunked for a body of unknown length.
	Head *fields.Head
	// RefusedHEAD says that a request with a fault has the method HEAD.
	RefusedHEAD bool
	// CanHijack says that the request has the connection to itself.
	CanHijack bool

	// Forwarded is set by the exchange, if a trusted proxy has named the client. It is for
	// a protocol whose memory account follows the request.
	Forwarded atomic.Pointer[net.TCPAddr]
}

// A Response is a final head, and what the exchange has decided about its body.
type Response struct {
	Head *fields.Response

	// Framing has the Date, the Server and the Length, which is fields.Chunked if unknown and
	// fields.UntilClose if no field is to tell of it. The protocol may change Length, and
	// Close and KeepAlive are its own.
	Framing fields.Framing

	// These three are meaningless in a plain response.
	NoBody   bool // no body follows, whatever the length
	Gradual  bool // the body is still being made, perhaps from that of the request
	Switches bool // it is a 101 or opens a tunnel, which takes CanHijack
}

// A Stream carries one request and its response. One goroutine may read the body while
// another writes. The methods outside those two groups may be called at any time.
type Stream interface {
	BodyReader
	ResponseWriter

	// SetReadDeadline and SetWriteDeadline replace the minimum rate for this request, also
	// in a call that is waiting. The zero time means no bound.
	SetReadDeadline(deadline time.Time) error
	SetWriteDeadline(deadline time.Time) error

	// OnCancel has f called once, when the client has gone or seems to have. f must not
	// block. A nil f ends the watch.
	OnCancel(f func())

	// LendConn readies Request.Conn for a handler that writes to it directly.
	LendConn()

	// Hijack sends what has been written, and gives up the connection. Its first reads
	// return the input that was not passed on. It takes CanHijack, and no read may be
	// in progress.
	Hijack() (net.Conn, error)

	// RequireHTTP1 answers in place of a response that would take CanHijack.
	RequireHTTP1()

	// Abandon says that other goroutines may go on calling the stream and the exchange, so
	// that neither may serve another request.
	Abandon()
}

// A BodyReader reads a request's body. Its errors are io.EOF, ErrEnded or a *fields.Error,
// and nothing reads after one. The first wait sends 100 Continue if the
// client expects that.
type BodyReader interface {
	// TakeBody returns a body of declared length, if all of it has arrived and it has no
	// trailer. The bytes last until End. Otherwise it does nothing, and reports false.
	TakeBody() (body []byte, ok bool)

	// StartBody comes before the handler, for a body that will be read piece by piece. It
	// fails if the client has gone.
	StartBody() error

	// LimitBody makes a body of more than size bytes fail with fields.ErrBodyTooLarge. It
	// comes before the first read, and may come again with a lower size.
	LimitBody(size int64)

	// AwaitBody returns once ReadBody has something to return without a wait.
	AwaitBody() error

	// ReadBody waits for more of the body. It may return io.EOF with the last bytes.
	ReadBody(p []byte) (int, error)

	// Trailer returns the trailer after io.EOF, or nil if there is none. It lasts until End.
	Trailer() *fields.Section

	// ReadError returns the connection's error behind a failed read, or nil.
	ReadError() error

	// RefuseBody says that the request has failed, and the rest of it is not worth reading.
	RefuseBody()

	// InterruptRead makes a read that waits, now or later, return ErrEnded. Any goroutine
	// may call it.
	InterruptRead()
}

// A ResponseWriter sends a response that is not plain. It may gather what it is given until
// Flush, and it keeps no reference to it. After an error from the connection, each method
// returns that error.
type ResponseWriter interface {
	// WriteInterim sends a 1xx head at once.
	WriteInterim(head *fields.Response) error

	// WriteHead begins the response. Unless that is Gradual, nothing reads the body any more.
	// If it is, the head leaves within milliseconds even though nothing follows.
	WriteHead(r *Response) error

	// WriteBody adds p, which is not empty. The exchange sees to the declared length.
	WriteBody(p []byte) error

	// SendFile has the kernel send up to size bytes of a body of declared length, from offset
	// of the file with that descriptor. What it leaves, which may be all, is for the caller to
	// copy. The error is syscall.EIO if the file cannot be read.
	SendFile(file uintptr, offset, size int64) (sent int64, _ error)

	// Flush sends what has been gathered, and waits while the client does not read.
	Flush() error

	// Finish ends the response with the trailer of head, if it has one. The end does not
	// reach the client before Serve returns, if the protocol can help it.
	Finish(head *fields.Response) error

	// Retract takes back a response of which nothing has left, so that another can be
	// written. It reports false if it is too late for that. cause may be nil.
	Retract(cause error) bool

	// HoldResponse says how much memory the response holds outside the stream, to be charged
	// while the client is waited for.
	HoldResponse(size int64)

	// WriteError returns the error with which writing has failed, or nil.
	WriteError() error
}
