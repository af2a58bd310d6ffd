package http1

import "github.com/tinehttp/tine/internal/fields"

// frame decides how the body of a complete head ends (RFC 9112 6.3). It refuses
// whatever request two recipients could read differently.
func (m *Machine) frame() *fields.Error {
	if m.Responses {
		return m.frameResponse()
	}
	h := &m.Head
	var c fields.Controls
	err := c.Gather(h)
	h.Close = c.Closes || (!h.HTTP11 && !c.KeepsAlive)
	switch {
	case err != nil:
		return err
	case c.Codings == 0:
		h.Length = c.Length
	case !h.HTTP11:
		return errCodingInOld
	case c.HasLength && !m.ChunksWin:
		return errTwoFramings
	default:
		h.Length, h.Close = fields.Chunked, h.Close || c.HasLength
		if err := checkChunked(&c); err != nil {
			return err
		}
	}
	return c.CheckRequest(h, &m.hosts)
}

func checkChunked(c *fields.Controls) *fields.Error {
	switch {
	case !c.ChunkedLast || c.ChunkedCount > 1:
		return errNotChunked
	case c.Codings > 1:
		return errCoding
	}
	return nil
}
