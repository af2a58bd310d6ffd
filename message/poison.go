package message

import "github.com/tinehttp/tine/internal/poison"

func poisonPair(req *Request, resp *Response) {
	req.Header.poison()
	req.postArgs.poison()
	req.uri.poison()
	resp.Header.poison()
	poison.Fill(req.Header.method.Set, req.Header.target.Set, req.buffer, req.small)
	poison.Fill(resp.Header.stored.Reason.Set, resp.buffer, resp.small)
}

func (h *header) poison() {
	poison.Fill(h.stored.Text, h.protocol.Set)
	if e := h.extra; e != nil {
		poison.Fill(e.rendered, e.setCookies)
	}
	if h.stored.Trailer != nil {
		poison.Fill(h.stored.Trailer.Received.Text)
	}
}

func (a *Args) poison() { poison.Fill(a.list.Text, a.rendered) }

func (u *URI) poison() {
	u.args.poison()
	poison.Fill(u.scheme, u.host, u.formerHost, u.username, u.password, u.pathOriginal, u.query, u.hash, u.path, u.requestURI, u.fullURI)
}
