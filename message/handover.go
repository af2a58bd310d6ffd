package message

// This file is how a server leaves a request to the contexts that show its user values,
// and goes on with its buffers.

// ResetKeepingUserValues is req.Reset for a request whose user values other goroutines
// may still load. They are closed, but stay.
func ResetKeepingUserValues(req *Request) { req.resetMessage() }

// MoveRequestBuffers gives the buffers of src, which has been reset, to an unused dst.
func MoveRequestBuffers(dst, src *Request) {
	dst.Header.takeBuffers(&src.Header.header)
	dst.takeBuffers(&src.body)
	if src.Header.target.set != nil || src.Header.method.set != nil {
		move(&dst.Header.target, &src.Header.target)
		move(&dst.Header.method, &src.Header.method)
	}
	if src.uri.pathOriginal != nil {
		move(&dst.uri, &src.uri)
	}
	if src.postArgs.list.text != nil {
		move(&dst.postArgs, &src.postArgs)
	}
}

// MoveResponseBuffers is MoveRequestBuffers for a response.
func MoveResponseBuffers(dst, src *Response) {
	dst.Header.takeBuffers(&src.Header.header)
	dst.takeBuffers(&src.body)
	move(&dst.Header.reason.set, &src.Header.reason.set)
}

func (h *header) takeBuffers(src *header) {
	move(&h.text, &src.text)
	move(&h.fields, &src.fields)
	move(&h.extra, &src.extra)
}

func (b *body) takeBuffers(src *body) {
	move(&b.buffer, &src.buffer)
	move(&b.small, &src.small)
}

func move[T any](dst, src *T) {
	var zero T
	*dst = *src
	*src = zero
}
