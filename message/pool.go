package message

import "sync"

// A pool recycles values of a type whose zero value is ready for use.
type pool[T any] struct{ sync.Pool }

func (p *pool[T]) get() *T {
	if recycled, ok := p.Get().(*T); ok {
		return recycled
	}
	return new(T)
}

var (
	requestPool  pool[Request]
	responsePool pool[Response]
	uriPool      pool[URI]
	argsPool     pool[Args]
	cookiePool   pool[Cookie]
)

// AcquireRequest returns an empty Request from a pool.
func AcquireRequest() *Request { return requestPool.get() }

// ReleaseRequest resets req and returns it to the pool. Neither it nor anything borrowed
// from it may be used afterwards.
func ReleaseRequest(req *Request) {
	req.KeepBodyBuffer = false
	req.Reset()
	requestPool.Put(req)
}

// AcquireResponse returns an empty Response from a pool.
func AcquireResponse() *Response { return responsePool.get() }

// ReleaseResponse resets resp and returns it to the pool. Neither it nor anything borrowed
// from it may be used afterwards.
func ReleaseResponse(resp *Response) {
	resp.KeepBodyBuffer = false
	resp.Reset()
	responsePool.Put(resp)
}

// AcquireURI returns an empty URI from a pool.
func AcquireURI() *URI { return uriPool.get() }

// ReleaseURI resets u and returns it to the pool. Neither it nor anything borrowed
// from it may be used afterwards.
func ReleaseURI(u *URI) {
	u.Reset()
	uriPool.Put(u)
}

// AcquireArgs returns an empty Args from a pool.
func AcquireArgs() *Args { return argsPool.get() }

// ReleaseArgs resets a and returns it to the pool. Neither it nor anything borrowed
// from it may be used afterwards.
func ReleaseArgs(a *Args) {
	a.Reset()
	argsPool.Put(a)
}

// AcquireCookie returns an empty Cookie from a pool.
func AcquireCookie() *Cookie { return cookiePool.get() }

// ReleaseCookie resets c and returns it to the pool. Neither it nor anything borrowed
// from it may be used afterwards.
func ReleaseCookie(c *Cookie) {
	c.Reset()
	cookiePool.Put(c)
}
