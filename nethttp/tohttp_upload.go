package nethttp

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
)

var fieldsOfTheHead = map[string]bool{
	tine.HeaderHost: true, tine.HeaderContentLength: true, tine.HeaderTransferEncoding: true, tine.HeaderTrailer: true,
}

// bodyLength returns what the request is sent with: a length, or fields.Chunked.
func bodyLength(r *http.Request) int64 {
	switch {
	case r.Body == nil || r.Body == http.NoBody:
		return 0
	case r.ContentLength < 0 || len(r.Trailer) > 0, r.ContentLength > 0 && isReplaced(r.Body):
		return fields.Chunked
	}
	return r.ContentLength
}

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

// limitedBody is net/http's one type that can have a replaced body inside.
var limitedBody = reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))

// encodeHead reports false if a line break would let r's text pass for another field.
func encodeHead(r *http.Request) (_ []byte, ok bool) {
	method := cmp.Or(r.Method, http.MethodGet)
	target := innerTarget(r)
	var head bytes.Buffer
	fmt.Fprintf(&head, "%s %s HTTP/1.1\r\nHost: %s\r\n", method, target, cmp.Or(r.Host, "localhost"))
	_ = r.Header.WriteSubset(&head, fieldsOfTheHead) // a Buffer cannot fail
	if length := bodyLength(r); length != 0 || r.Header[tine.HeaderContentLength] != nil {
		head.Write(http1.AppendFraming(nil, length))
	}
	if len(r.Trailer) > 0 {
		_ = http.Header{tine.HeaderTrailer: slices.Sorted(maps.Keys(r.Trailer))}.Write(&head)
	}
	head.WriteString(http1.CRLF)
	return head.Bytes(), !strings.ContainsAny(method+target+r.Host, http1.CRLF)
}

// An upload sends a request to the tine server while the response comes back.
type upload struct {
	r        *http.Request
	left     int64 // of the body, or fields.Chunked
	read     atomic.Bool
	err      error // from the body
	headSent chan struct{}
	wanted   chan struct{}
	want     func() // closes wanted
	over     atomic.Bool
}

func newUpload(r *http.Request) *upload {
	u := &upload{r: r, left: bodyLength(r), headSent: make(chan struct{}), wanted: make(chan struct{})}
	u.want = sync.OnceFunc(func() { close(u.wanted) })
	u.read.Store(u.left == 0)
	// The first read makes net/http send 100 Continue, so it waits for tine's.
	if !strings.EqualFold(r.Header.Get(tine.HeaderExpect), "100-continue") {
		u.want()
	}
	return u
}

// send leaves a failed write alone: the response, or its absence, tells more.
func (u *upload) send(conn net.Conn, head []byte) {
	_, err := conn.Write(head)
	close(u.headSent)
	if err != nil || u.left == 0 {
		return
	}
	<-u.wanted
	if u.over.Load() {
		return
	}
	if u.left > 0 {
		_, _ = io.Copy(conn, io.LimitReader(u, u.left))
	} else if _, err := io.Copy(httputil.NewChunkedWriter(conn), u); err == nil {
		end := bufio.NewWriter(conn)
		_, _ = end.WriteString(http1.LastChunk)
		_ = u.r.Trailer.Write(end)
		_, _ = end.WriteString(http1.CRLF)
		_ = end.Flush()
	}
	if u.err != nil {
		conn.Close()
	}
}

// Read notes the end of the body before the tine server can have answered to it.
func (u *upload) Read(p []byte) (int, error) {
	n, err := u.r.Body.Read(p)
	if u.left > 0 {
		u.left -= int64(n)
		if u.left > 0 && err == io.EOF {
			err = io.ErrUnexpectedEOF
		} else if u.left == 0 && err == nil {
			if more, _ := io.ReadFull(u.r.Body, make([]byte, 1)); more > 0 {
				u.err = errLongerBody
				return 0, u.err // without its last piece, the body cannot pass for whole
			}
		}
	}
	if err == io.EOF || u.left == 0 {
		u.read.Store(true)
	} else {
		u.err = err
	}
	return n, err
}

// stop makes send return, once the connection is closed, even if the client is silent.
func (u *upload) stop(control *http.ResponseController) {
	u.over.Store(true)
	u.want()
	if !u.read.Load() {
		_ = control.SetReadDeadline(time.Unix(1, 0)) // without it, the client's next bytes end the read
	}
}

// errLongerBody comes of middleware that lowers the length and leaves the body.
var errLongerBody = errors.New("Request.Body is longer than Request.ContentLength")

// refusal returns the status for a body that could not be read, or zero, and the
// reason if the status does not tell it. send has returned.
func (u *upload) refusal() (status int, reason string) {
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](u.err); {
	case tooLarge:
		return http.StatusRequestEntityTooLarge, ""
	case errors.Is(u.err, errLongerBody):
		return http.StatusInternalServerError, u.err.Error()
	case u.err != nil:
		return http.StatusBadRequest, ""
	}
	return 0, ""
}
