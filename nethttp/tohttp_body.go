package nethttp

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/stream"
)

// This file is the stream.BodyReader of an httpStream.

// errLongerBody is caused by middleware that lowers the length and leaves the body.
var errLongerBody = &fields.Error{Status: http.StatusInternalServerError, Reason: "Request.Body is longer than Request.ContentLength"}

// bodyState is the progress of the request's body. One goroutine at a time uses it. Others
// may look at the atomic fields.
type bodyState struct {
	done    atomic.Bool // it has been read to its end
	asked   atomic.Bool // net/http has sent any 100 Continue
	refused atomic.Bool

	declared        int64 // or fields.Chunked
	received        int64
	limit           int64
	expectsContinue bool

	ahead    [1]byte // what AwaitBody has read
	hasAhead bool
	err      error // what follows it; io.EOF at the end
	readErr  error // the cause of err
	trailer  *fields.Section
}

func (b *bodyState) begin(length int64) {
	b.declared = length
	b.limit = math.MaxInt64
	if length == 0 {
		b.done.Store(true)
	}
}

// bodyLength returns the length of r's body, or fields.Chunked if that cannot be trusted.
func bodyLength(r *http.Request) int64 {
	switch {
	case r.Body == nil || r.Body == http.NoBody:
		return 0
	case r.ContentLength < 0 || len(r.Trailer) > 0, r.ContentLength > 0 && isReplaced(r.Body):
		return fields.Chunked
	}
	return r.ContentLength
}

// limitedBody is net/http's one type that can have a replaced body inside.
var limitedBody = reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))

// isReplaced reports whether body is other than what a server has made. Middleware that
// decompresses a body commonly leaves Request.ContentLength as it was.
func isReplaced(body io.Reader) bool {
	if _, own := body.(*requestBody); own {
		return false
	}
	kind := reflect.TypeOf(body)
	return kind == limitedBody || kind.Kind() != reflect.Pointer || !strings.HasPrefix(kind.Elem().PkgPath(), "net/http")
}

// findAddedBody returns a copy of r without a length, if middleware has given a body to a
// request that came with none. Only a read tells that from a wrapper around nothing.
func findAddedBody(r *http.Request) *http.Request {
	if r.ContentLength != 0 || r.Body == nil || r.Body == http.NoBody || !isReplaced(r.Body) {
		return r
	}
	body := bufio.NewReaderSize(r.Body, 16)
	if _, err := body.Peek(1); err != nil {
		return r
	}
	added := *r
	added.Body = io.NopCloser(body)
	added.ContentLength = -1
	return &added
}

// TakeBody implements stream.Stream. net/http has no body in memory to lend.
func (s *httpStream) TakeBody() (body []byte, ok bool) { return nil, false }

// StartBody implements stream.Stream.
func (s *httpStream) StartBody() error { return nil }

// LimitBody implements stream.Stream.
func (s *httpStream) LimitBody(size int64) { s.body.limit = size }

// AwaitBody implements stream.Stream. The only way to wait is to read a byte.
func (s *httpStream) AwaitBody() error {
	b := &s.body
	if !b.hasAhead && b.err == nil {
		b.hasAhead = s.read(b.ahead[:]) > 0
	}
	if b.hasAhead {
		return nil
	}
	return b.err
}

// ReadBody implements stream.Stream.
func (s *httpStream) ReadBody(p []byte) (n int, _ error) {
	b := &s.body
	switch {
	case len(p) == 0 && b.hasAhead:
		return 0, nil
	case b.hasAhead:
		b.hasAhead = false
		n = copy(p, b.ahead[:])
	case len(p) > 0 && b.err == nil:
		n = s.read(p)
	}
	return n, b.err
}

// read returns at least one byte, or sets body.err, or both.
func (s *httpStream) read(p []byte) int {
	b := &s.body
	n, err := s.reads.do(0, func() (int, error) { return s.readChecked(p) })
	b.received += int64(n)
	switch {
	case b.received > b.limit:
		b.err = fields.ErrBodyTooLarge
		return 0
	case err == io.EOF: //nolint:errorlint // a wrapped EOF is a failure
		b.err = s.endBody()
	case err != nil:
		b.err = refusalFor(err)
		b.readErr = err
	}
	return n
}

// readChecked reads r.Body, and holds it to its declared length.
func (s *httpStream) readChecked(p []byte) (n int, err error) {
	b := &s.body
	b.asked.Store(true)
	for n == 0 && err == nil {
		n, err = s.r.Body.Read(p)
	}
	if b.declared < 0 {
		return n, err
	}
	left := b.declared - b.received - int64(n)
	if left == 0 && err == nil {
		var more int
		more, err = io.ReadFull(s.r.Body, make([]byte, 1))
		left -= int64(more)
	}
	switch {
	case left < 0:
		return 0, errLongerBody // without its last piece, the body cannot pass for whole
	case left > 0 && err == io.EOF:
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// endBody returns io.EOF, or why the trailer is refused.
func (s *httpStream) endBody() error {
	trailer, fault := s.buildTrailer()
	if fault != nil {
		return fault
	}
	s.body.trailer = trailer
	s.body.done.Store(true)
	return io.EOF
}

// refusalFor turns the error of a read into one that a stream.BodyReader may return.
func refusalFor(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fields.ErrBodyTooLarge
	}
	if errors.Is(err, stream.ErrEnded) || errors.Is(err, errLongerBody) {
		return err
	}
	return stream.ReadFault(err, stream.ErrBodyTimeout)
}

// Trailer implements stream.Stream.
func (s *httpStream) Trailer() *fields.Section { return s.body.trailer }

// ReadError implements stream.Stream.
func (s *httpStream) ReadError() error { return s.body.readErr }

// RefuseBody implements stream.Stream.
func (s *httpStream) RefuseBody() { s.body.refused.Store(true) }

// InterruptRead implements stream.Stream.
func (s *httpStream) InterruptRead() { s.reads.fail(stream.ErrEnded) }
