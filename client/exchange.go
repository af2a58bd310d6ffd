package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/message"
)

const (
	// maxInlineBody is the largest body that leaves with the head, and that socket
	// buffers take whether or not the server reads.
	maxInlineBody = 32 << 10
	// trustedIdle is how long a connection may idle and still carry a safe request unchecked.
	trustedIdle = time.Millisecond
)

// exchange sends a request and reads the response. It releases or closes c, unless
// it leaves that to a stream.
func (c *conn) exchange(k *call) *Error {
	start := now()
	c.began, c.sent, c.answered = start, false, false
	c.guard.begin(k, start)
	if err := c.writeRequest(k, start); err != nil {
		return c.fail(StepWrite, err)
	}
	if err := c.readHead(k); err != nil {
		return c.fail(StepReadHead, err)
	}
	head := &c.machine.Head
	if head.Status == message.StatusRequestTimeout && head.Close && c.reused && k.safe {
		return c.fail(StepReadHead, errStale) // the server gave up as the request left
	}
	if c.accepted && c.writeErr != nil {
		return c.cutUpload(c.writeErr)
	}
	msgops.LoadResponseHead(k.resp, head)
	k.resp.ParseNetConn(c)
	c.maxIdleTime = maxIdleTime(k.resp.Header.Peek(message.HeaderKeepAlive))
	c.reusable = c.reusable && !head.Close
	switches := head.Status == message.StatusSwitchingProtocols || (head.Status/100 == 2 && c.machine.Connect)
	switch {
	case switches && k.resp.StreamBody && (k.req.Header.IsConnect() || len(k.req.Header.Peek(message.HeaderUpgrade)) > 0):
		return c.handOver(k.resp)
	case k.follows && isRedirect(k.req, k.resp):
		return c.discardBody(k)
	case switches || (k.resp.SkipBody && head.Length != 0):
		c.reusable = false
		return c.complete()
	case k.resp.StreamBody:
		return c.streamBody(k)
	}
	return c.collectBody(k)
}

// maxIdleTime stays short of the timeout in a Keep-Alive field, so that no request
// crosses the server's close.
func maxIdleTime(keepAlive []byte) time.Duration {
	for len(keepAlive) > 0 {
		var parameter []byte
		parameter, keepAlive, _ = bytes.Cut(keepAlive, []byte{','})
		name, value, _ := bytes.Cut(parameter, []byte{'='})
		if seconds, ok := fields.ParseLength(bytes.TrimSpace(value)); ok && seconds > 0 && fields.EqualFold(bytes.TrimSpace(name), "timeout") {
			timeout := min(time.Duration(seconds), forever/time.Second) * time.Second
			return timeout - min(time.Second, timeout/2)
		}
	}
	return forever
}

func (c *conn) writeRequest(k *call, start instant) error {
	if k.ctx.Err() != nil { // during the dial or the wait; the guard looks only later
		return contextError(k.ctx)
	}
	if c.reused && (start >= c.retireAt || start-c.idleSince >= c.maxIdleTime) {
		c.guard.retire(errStale)
		return errStale
	}
	h := &k.req.Header
	c.machine.NoBody, c.machine.Connect, c.reusable = h.IsHead(), h.IsConnect(), !h.ConnectionClose()
	sending := msgops.Sending{
		Length: k.length, Host: k.host, Absolute: c.forwarded, ToProxy: c.reachesProxy(h),
		UserAgent: c.client.userAgent, ProxyAuthorization: c.proxyAuth,
	}
	if c.forwarded && c.client.Address != "" { // the proxy connects to whichever host is named
		sending.Host = c.client.address
	}
	if k.decompress {
		sending.AcceptEncoding = "gzip, br, zstd"
	}
	c.out = msgops.AppendRequestHead(c.out[:0], k.req, sending)
	inline := k.length == 0 || (k.length > 0 && k.length <= maxInlineBody && !k.req.MayContinue())
	if inline = inline && !k.streamed; inline {
		c.out = append(c.out, k.content...)
	}
	unsent, check := c.out, c.reused && (!k.safe || start-c.idleSince > trustedIdle)
	if inline && c.reused && c.socket != nil && c.valve == nil {
		c.guard.readBy.Store(int64(start + c.timeouts.read))
		var err error
		if unsent, err = c.socket.volley(check); err != nil || len(unsent) == 0 {
			return err
		}
		c.guard.readBy.Store(int64(never))
	} else if check && !c.isQuiet() {
		return errStale
	}
	if c.sent = true; !inline {
		c.startUpload(k)
		return nil
	}
	// After a failed write there may still be a response that says why.
	c.writeErr = c.write(unsent)
	c.reusable = c.reusable && c.writeErr == nil
	c.awaitInput()
	return nil
}

func (c *conn) awaitInput() { c.guard.readBy.Store(int64(now() + c.timeouts.read)) }

// readHead reads past interim responses. Neither they nor a head that drips in
// renew the time limit.
func (c *conn) readHead(k *call) error {
	for interimBytes := 0; interimBytes <= c.client.maxHeadSize; {
		event, err := c.parse()
		switch status := c.machine.Head.Status; {
		case err == io.EOF: //nolint:errorlint // parse returns it bare
			return io.ErrUnexpectedEOF
		case err != nil:
			return err
		case event == http1.NeedMore:
			c.fill()
		case status >= message.StatusOK || status == message.StatusSwitchingProtocols:
			if c.client.WholeRead {
				c.guard.keepReadLimit()
			}
			c.guard.readBy.Store(int64(never))
			c.accepted = accepts(k.req, &c.machine.Head)
			if c.upload != nil {
				c.upload.answered()
			}
			return nil
		default:
			if show := c.client.OnInterim; show != nil {
				msgops.LoadResponseHead(k.resp, &c.machine.Head)
				show(k.ctx, &k.resp.Header)
				msgops.ClearResponse(k.resp)
			}
			interimBytes += len(c.machine.Head.Bytes)
			if status == message.StatusContinue && c.upload != nil {
				signal(c.upload.proceed)
			}
			c.reusable = c.reusable && !c.machine.Head.Close
			c.machine.EndEmptyMessage()
		}
	}
	return fmt.Errorf("%w: the interim responses do not end", ErrHeadTooLarge)
}

// accepts reports whether head says that the server takes the body of req. Many answer a
// POST with 302 for 303; one that does not want the body says so by closing (RFC 9112 9.5),
// or by withholding 100 Continue.
func accepts(req *Request, head *fields.Head) bool {
	if head.Status == message.StatusFound {
		return req.Header.IsPost() && !head.Close && !req.MayContinue()
	}
	return head.Status/100 == 2 || head.Status == message.StatusSeeOther
}

// nextPiece returns more of the body, which lasts until the next call, or io.EOF once
// resp has the trailer. Unless wait is set, it returns nothing where it would wait.
func (c *conn) nextPiece(resp *Response, wait bool) ([]byte, error) {
	for {
		event, err := c.parse()
		switch {
		case errors.Is(err, io.EOF) && c.machine.Head.Length != fields.UntilClose:
			return nil, io.ErrUnexpectedEOF
		case err != nil:
			if c.valve != nil && c.valve.dry && !c.client.AllowCutTLS && errors.Is(err, io.EOF) {
				err = errNoClosureAlert
			}
			return nil, err
		case event == http1.GotBody:
			return c.machine.Data, nil
		case event == http1.GotEnd:
			msgops.LoadResponseTrailer(resp, &c.machine.Trailer)
			c.reusable = c.reusable && !c.machine.Head.Close
			return nil, io.EOF
		case !wait:
			return nil, nil
		}
		c.awaitInput()
		c.fill()
		c.guard.readBy.Store(int64(never))
	}
}

// collectBody reads the body into the response. Memory follows the bytes that arrive.
func (c *conn) collectBody(k *call) *Error {
	resp, room, length := k.resp, c.client.maxBodySize, c.machine.Head.Length
	if length > int64(room) {
		return c.fail(StepReadBody, ErrBodyTooLarge)
	}
	for {
		piece, err := c.nextPiece(resp, true)
		if room -= len(piece); c.machine.Remaining() > int64(room) { // or the rest of this chunk is sure to exceed it
			err = ErrBodyTooLarge
		}
		if err == io.EOF { //nolint:errorlint // nextPiece returns it bare
			break
		} else if err != nil {
			return c.fail(StepReadBody, err)
		}
		resp.AppendBody(piece)
	}
	p := c.pool
	if err := c.complete(); err != nil {
		return err
	}
	if length == fields.UntilClose {
		resp.Header.SetContentLength(len(resp.Body()))
	}
	if !k.decompress || len(resp.Body()) == 0 || msgops.ResponseCoding(resp) == "" {
		return nil
	}
	decoded, err := resp.BodyUncompressedWithLimit(p.client.maxBodySize)
	if err != nil {
		return &Error{Host: p.host, Step: StepDecompress, Sent: true, Err: err}
	}
	resp.SetBodyRaw(decoded)
	resp.Header.Del(message.HeaderContentEncoding)
	resp.Header.SetContentLength(len(decoded))
	return nil
}
