package message

import "github.com/tinehttp/tine/internal/poison"

// Poison overwrites all that was borrowed from req and resp, for a server built with
// the tag tinecheck. Only the user values may be read afterwards. A raw body is not
// theirs, and stays as it is.
func Poison(req *Request, resp *Response) {
	req.Header.poison()
	req.postArgs.poison()
	req.uri.poison()
	resp.Header.poison()
	poison.Fill(req.Header.method.set, req.Header.target.set, req.buffer, req.small)
	poison.Fill(resp.Header.reason.set, resp.buffer, resp.small)
}

func (h *header) poison() {
	poison.Fill(h.text, h.protocol.set)
	if e := h.extra; e != nil {
		poison.Fill(e.trailer.text, e.rendered, e.setCookies)
	}
}

func (a *Args) poison() { poison.Fill(a.list.text, a.rendered) }

func (u *URI) poison() {
	u.args.poison()
	poison.Fill(u.scheme, u.host, u.formerHost, u.username, u.password, u.pathOriginal, u.query, u.hash, u.path, u.requestURI, u.fullURI)
}
