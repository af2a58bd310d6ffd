package main

import (
	"bytes"
	"context"
	"errors"
	"log"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/client"
)

type proxy struct {
	upstream *url.URL
	prefix   string // goes before each path
	client   client.Client
}

func newProxy(upstream string, timeout time.Duration) (*proxy, error) {
	u, err := url.Parse(upstream)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("-upstream needs an http or https URL without a user or a query, such as http://localhost:3000")
	}
	return &proxy{upstream: u, prefix: strings.TrimSuffix(u.EscapedPath(), "/"), client: client.Client{
		Proxy:           client.ProxyURL(nil),
		NoUserAgent:     true,
		OnInterim:       passInterim,
		ReadTimeout:     timeout,
		WriteTimeout:    timeout,
		MaxConnsPerHost: -1, // each stream holds one, and the server limits its handlers
	}}, nil
}

// forward hands the handler's own request and response to the client, so their
// bodies and trailers pass through as they arrive.
func (p *proxy) forward(ctx *tine.RequestCtx) {
	if ctx.IsConnect() {
		ctx.Error("this proxy makes no tunnels", tine.StatusNotImplemented)
		return
	}
	req := &ctx.Request
	resp := &ctx.Response
	if loops(&req.Header) {
		ctx.Error("the upstream leads back to this proxy", tine.StatusLoopDetected)
		return
	}
	if !decrementMaxForwards(&req.Header) {
		if ctx.IsTrace() { // an OPTIONS gets an empty 200
			ctx.Error("this proxy reflects no requests", tine.StatusNotImplemented)
		}
		return
	}
	upgrades := ctx.IsGet() && req.Header.IsHTTP11() && lists(&req.Header, "Connection", "upgrade") && lists(&req.Header, "Upgrade", "websocket")
	p.rewrite(ctx)
	if upgrades {
		setUpgrade(&req.Header)
	}
	resp.StreamBody = !ctx.IsHead()
	resp.Header.SetNoDefaultContentType(true)
	if err := p.client.Do(context.WithValue(ctx.Context(), requestKey{}, ctx), req, resp); err != nil {
		fail(ctx, err)
		return
	}
	if resp.StatusCode() == tine.StatusSwitchingProtocols {
		tunnel(ctx)
		return
	}
	dropFromTrailer(resp, dropHopByHop(&resp.Header))
	endEventsOnDrain(ctx)
	// The server sends each piece of a stream at once. The head of an event stream
	// must not wait for the first.
	resp.ImmediateHeaderFlush = resp.Header.ContentLength() < 0
}

// requestKey finds the handler's RequestCtx in the context of its call upstream.
type requestKey struct{}

// passInterim forwards a 1xx response (RFC 9110 15.2).
func passInterim(call context.Context, head *tine.ResponseHeader) {
	dropHopByHop(head)
	_ = call.Value(requestKey{}).(*tine.RequestCtx).SendInterim(head) // the final response fails too
}

func (p *proxy) rewrite(ctx *tine.RequestCtx) {
	h := &ctx.Request.Header
	u := ctx.URI()
	host := string(u.Host())
	scheme := "http"
	if ctx.IsTLS() {
		scheme = "https"
	}
	takesTrailers := lists(h, "TE", "trailers")
	if named := dropHopByHop(h); len(named) > 0 {
		h.Del("Trailer") // so none is sent, and none of those fields in it
	}
	if takesTrailers {
		h.Set("TE", "trailers")
		h.Set("Connection", "TE")
	}
	addVia(h)
	// Only the last address is trustworthy; the client may have made up the rest.
	h.Set("X-Forwarded-For", strings.Join(append(elements(h, "X-Forwarded-For"), ctx.RemoteIP().String()), ", "))
	h.Set("X-Forwarded-Host", host)
	h.Set("X-Forwarded-Proto", scheme)
	h.Del("Forwarded")
	h.SetNoDefaultContentType(true)
	if h.ContentLength() == 0 {
		ctx.Request.ResetBody() // a request without a stream can be resent
	}
	u.SetEncodedPath(p.upstreamPath(ctx))
	u.SetScheme(p.upstream.Scheme)
	u.SetHost(p.upstream.Host)
}

// upstreamPath starts from the path that an access check in front would see. Its dot
// segments are resolved by then, so they cannot lead out of the prefix.
func (p *proxy) upstreamPath(ctx *tine.RequestCtx) string {
	u := ctx.URI()
	if ctx.IsOptions() && len(u.PathOriginal()) == 0 && len(u.QueryString()) == 0 { // RFC 9112 3.2.4
		return "*"
	}
	path, _, _ := strings.Cut(string(ctx.Request.Target()), "?")
	if path == "*" {
		return path
	}
	return p.prefix + path
}

type header interface {
	PeekAll(name string) [][]byte
	Set(name, value string)
	Del(name string)
}

// elements returns the members of a list that may span several fields.
func elements(h header, name string) (list []string) {
	for _, value := range h.PeekAll(name) {
		for element := range bytes.SplitSeq(value, []byte(",")) {
			element = bytes.TrimSpace(element)
			if len(element) > 0 {
				list = append(list, string(element))
			}
		}
	}
	return list
}

func lists(h header, name, element string) bool {
	return slices.ContainsFunc(elements(h, name), func(s string) bool { return strings.EqualFold(s, element) })
}

func fail(ctx *tine.RequestCtx, err error) {
	if ctx.Context().Err() == nil { // or else the client has left
		log.Print(err)
	}
	status := tine.StatusBadGateway
	switch cause, _ := errors.AsType[*client.Error](err); {
	case errors.Is(err, client.ErrTimeout):
		status = tine.StatusGatewayTimeout
	case errors.Is(err, client.ErrBodyTooLarge):
		status = tine.StatusRequestEntityTooLarge
	case errors.Is(err, client.ErrUploadCut): // the upstream has stopped reading
	case cause != nil && cause.Step == client.StepWrite: // the request's own body failed
		status = tine.StatusBadRequest
	}
	ctx.Error(tine.StatusMessage(status), status)
}
