package quirks

import "context"

// ContextValue gives a RequestCtx the values of an adapted request's context. If set, it is
// asked for a key that no user value has. Only compat sets it, while it is initialised.
var ContextValue func(ctx context.Context, key any) any

// FollowClient is set by package tine. It takes a *RequestCtx.
var FollowClient func(ctx context.Context)
