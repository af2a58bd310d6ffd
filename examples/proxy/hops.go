package main

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/message"
)

const (
	// pseudonym stands for this proxy in Via.
	pseudonym = "tine"
	// maxPasses tells a loop from a chain of these proxies, which share their pseudonym.
	maxPasses = 10
)

// addVia records the protocol in which the request came (RFC 9110 7.6.3).
func addVia(h *tine.RequestHeader) {
	h.Add("Via", strings.TrimPrefix(string(h.Protocol()), "HTTP/")+" "+pseudonym)
}

// loops reports whether the request keeps coming back (RFC 9110 7.6).
func loops(h *tine.RequestHeader) bool {
	passes := 0
	for _, hop := range elements(h, "Via") {
		if strings.HasSuffix(hop, " "+pseudonym) {
			passes++
		}
	}
	return passes >= maxPasses
}

// decrementMaxForwards counts Max-Forwards down, and reports whether the request may go on
// (RFC 9110 7.6.2).
func decrementMaxForwards(h *tine.RequestHeader) bool {
	if !h.IsOptions() && !h.IsTrace() {
		return true
	}
	left, err := strconv.ParseUint(string(h.Peek("Max-Forwards")), 10, 31) // one out of range becomes the largest
	if errors.Is(err, strconv.ErrSyntax) {
		return true
	}
	if left > 0 {
		h.Set("Max-Forwards", strconv.FormatUint(left-1, 10))
	}
	return left > 0
}

var hopByHop = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authentication-Info",
	"Proxy-Authorization", "TE", "Transfer-Encoding", "Upgrade",
}

// dropHopByHop removes the fields that concern one connection only (RFC 9110 7.6.1).
// It returns the names of those that a trailer may still bring.
func dropHopByHop(h header) (named []string) {
	named = slices.DeleteFunc(elements(h, "Connection"), func(name string) bool {
		is := func(other string) bool { return strings.EqualFold(name, other) }
		return is("close") || is("Content-Length") || slices.ContainsFunc(hopByHop, is) // a peer must not remove the body's framing
	})
	for _, name := range slices.Concat(named, hopByHop) {
		h.Del(name)
	}
	return named
}

// dropFromTrailer removes the named fields once a chunked body has brought them.
func dropFromTrailer(resp *tine.Response, named []string) {
	if len(named) > 0 && resp.IsBodyStream() && resp.Header.ContentLength() < 0 {
		resp.SetBodyStream(&trailerFilter{message.TakeBodyStream(resp).(io.ReadCloser), &resp.Header, named}, -1)
	}
}

type trailerFilter struct {
	io.ReadCloser
	header header
	named  []string
}

func (f *trailerFilter) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	if err == io.EOF {
		for _, name := range f.named {
			f.header.Del(name)
		}
	}
	return n, err
}
