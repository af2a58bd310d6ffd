package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tinehttp/tine"
)

// A route's pattern is a path, whose last segment may be {id}.
type route struct {
	method, pattern string
	handle          func(ctx *tine.RequestCtx, id string) error
}

type routes []route

// A problem is an error that the client may read.
type problem struct {
	status int
	Text   string `json:"error"`
}

func (p problem) Error() string { return p.Text }

func (table routes) serve(ctx *tine.RequestCtx) {
	err := table.dispatch(ctx)
	if err == nil {
		return
	}
	p, public := errors.AsType[problem](err)
	if !public {
		ctx.Logger().Printf("%v", err)
		p = problem{tine.StatusInternalServerError, "internal error"}
	}
	_ = respond(ctx, p.status, p) // a string always encodes
}

func (table routes) dispatch(ctx *tine.RequestCtx) error {
	path := string(ctx.Path())
	var allowed []string
	for _, r := range table {
		id, ok := r.match(path)
		switch {
		case !ok:
		case r.method == string(ctx.Method()), r.method == tine.MethodGet && ctx.IsHead():
			return r.handle(ctx, id)
		default:
			allowed = append(allowed, r.method)
		}
	}
	if allowed == nil {
		return problem{tine.StatusNotFound, "no such route"}
	}
	ctx.Response.Header.Set(tine.HeaderAllow, strings.Join(allowed, ", "))
	return problem{tine.StatusMethodNotAllowed, "method not allowed"}
}

func (r route) match(path string) (id string, ok bool) {
	prefix, hasID := strings.CutSuffix(r.pattern, "{id}")
	if !hasID {
		return "", path == r.pattern
	}
	id, ok = strings.CutPrefix(path, prefix)
	return id, ok && id != "" && !strings.Contains(id, "/")
}

func respond(ctx *tine.RequestCtx, status int, value any) error {
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	if err := json.NewEncoder(ctx).Encode(value); err != nil {
		return fmt.Errorf("encode the response: %w", err)
	}
	return nil
}
