package http1

// controls gathers the fields of a head that steer the connection.
type controls struct {
	hosts        int
	length       int64
	hasLength    bool
	codings      int
	chunkedCount int
	chunkedLast  bool
	closes       bool
	keepsAlive   bool
	continues    bool
	expectsOther bool
}

// frame decides how the body of a complete head ends (RFC 9112 6.3). It refuses
// whatever request two recipients could read differently.
func (m *Machine) frame() *Error {
	if m.Responses {
		return m.frameResponse()
	}
	h := &m.Head
	var c controls
	err := c.gather(h)
	h.Close = c.closes || (!h.HTTP11 && !c.keepsAlive)
	switch {
	case err != nil:
		return err
	case c.codings == 0:
		h.Length = c.length
	case !h.HTTP11:
		return errCodingInOld
	case c.hasLength && !m.ChunksWin:
		return errTwoFramings
	default:
		h.Length, h.Close = Chunked, h.Close || c.hasLength
		if err := c.checkChunked(); err != nil {
			return err
		}
	}
	return m.checkRequest(&c)
}

func (c *controls) gather(h *Head) *Error {
	text := h.Bytes
	for _, field := range h.Fields {
		// The usual spelling takes a comparison of words, and any other is rare.
		switch text[field.Name.Start] | 0x20 {
		case 'h':
			if name := field.Name.Of(text); string(name) == "Host" || EqualFold(name, "Host") {
				c.hosts++
				h.Host = field.Value
			}
		case 'c':
			if name := field.Name.Of(text); string(name) == "Connection" || EqualFold(name, "Connection") {
				c.addConnectionOptions(field.Value.Of(text))
			} else if string(name) == "Content-Length" || EqualFold(name, "Content-Length") {
				if err := c.addLength(field.Value.Of(text)); err != nil {
					return err
				}
			}
		case 't':
			if EqualFold(field.Name.Of(text), "Transfer-Encoding") {
				c.addCodings(field.Value.Of(text))
			}
		case 'e':
			if EqualFold(field.Name.Of(text), "Expect") {
				c.addExpectations(field.Value.Of(text))
			}
		}
	}
	return nil
}

func (c *controls) addConnectionOptions(list []byte) {
	if string(list) == "keep-alive" {
		c.keepsAlive = true
		return
	}
	for len(list) > 0 {
		var option []byte
		option, list = cutElement(list)
		c.closes = c.closes || EqualFold(option, "close")
		c.keepsAlive = c.keepsAlive || EqualFold(option, "keep-alive")
	}
}

func (c *controls) addExpectations(list []byte) {
	for len(list) > 0 {
		var expectation []byte
		if expectation, list = cutElement(list); EqualFold(expectation, "100-continue") {
			c.continues = true
		} else if len(expectation) > 0 {
			c.expectsOther = true
		}
	}
}

func (c *controls) addLength(value []byte) *Error {
	length, ok := ParseLength(value)
	if !ok {
		return errLength
	}
	if c.hasLength && length != c.length {
		return errManyLengths
	}
	c.length, c.hasLength = length, true
	return nil
}

// addCodings counts empty elements too: recipients disagree about "chunked,".
func (c *controls) addCodings(list []byte) {
	for more := true; more; more = list != nil {
		var coding []byte
		coding, list = cutElement(list)
		c.codings++
		if c.chunkedLast = EqualFold(coding, "chunked"); c.chunkedLast {
			c.chunkedCount++
		}
	}
}

func (c *controls) checkChunked() *Error {
	switch {
	case !c.chunkedLast || c.chunkedCount > 1:
		return errNotChunked
	case c.codings > 1:
		return errCoding
	}
	return nil
}

func (m *Machine) checkRequest(c *controls) *Error {
	h := &m.Head
	switch host := h.Host.Of(h.Bytes); {
	case c.hosts > 1:
		return errManyHosts
	case c.hosts == 0 && h.HTTP11:
		return errNoHost
	case !m.goodHost.is(host) && !m.goodHost.check(host):
		return errHost
	case c.expectsOther && h.HTTP11:
		return errExpectation
	}
	h.ExpectContinue = c.continues && h.HTTP11 && h.Length != 0 // RFC 9110 10.1.1
	return nil
}

// A goodHost is the last host that was found valid. A server mostly sees one, and
// comparing is quicker than checking.
type goodHost struct {
	text [63]byte
	size uint8
}

func (g *goodHost) is(host []byte) bool { return string(host) == string(g.text[:g.size]) }

// check is validHostField, and remembers the host if it fits.
func (g *goodHost) check(host []byte) bool {
	valid := validHostField(host)
	if valid && len(host) <= len(g.text) {
		g.size = uint8(copy(g.text[:], host))
	}
	return valid
}
