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
// whatever two recipients could read differently.
func (m *Machine) frame() *Error {
	h := &m.Head
	var c controls
	if err := c.gather(h); err != nil {
		return err
	}
	h.Close = c.closes || (!h.HTTP11 && !c.keepsAlive)
	if m.Responses && (m.NoBody || !StatusAllowsBody(h.Status)) {
		return nil
	}
	switch {
	case c.codings > 0:
		h.Length = Chunked
		if err := c.checkCodings(h.HTTP11); err != nil {
			return err
		}
	case c.hasLength:
		h.Length = c.length
	case m.Responses:
		h.Length, h.Close = UntilClose, true
	}
	if m.Responses {
		return nil
	}
	return c.checkRequest(h)
}

func (c *controls) gather(h *Head) *Error {
	for i := range h.Fields {
		field := &h.Fields[i]
		n := field.Name.End - field.Name.Start
		if n >= uint32(len(controlNames)) {
			continue
		}
		known := controlNames[n]
		if known == "" || h.Bytes[field.Name.Start]&^0x20 != known[0] {
			continue
		}
		if name := field.Name.Of(h.Bytes); string(name) != known && !EqualFold(name, known) {
			continue
		}
		switch n {
		case host:
			c.hosts++
			h.Host = field.Value
		case connection:
			c.addConnectionOptions(field.Value.Of(h.Bytes))
		case contentLength:
			if err := c.addLength(field.Value.Of(h.Bytes)); err != nil {
				return err
			}
		case expect:
			c.addExpectations(field.Value.Of(h.Bytes))
		case transferEncoding:
			c.addCodings(field.Value.Of(h.Bytes))
		}
	}
	return nil
}

// The fields that steer the connection are told apart by the lengths of their names.
const (
	host             = uint32(len("Host"))
	expect           = uint32(len("Expect"))
	connection       = uint32(len("Connection"))
	contentLength    = uint32(len("Content-Length"))
	transferEncoding = uint32(len("Transfer-Encoding"))
)

var controlNames = [...]string{
	host: "Host", expect: "Expect", connection: "Connection", contentLength: "Content-Length", transferEncoding: "Transfer-Encoding",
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

func (c *controls) checkCodings(http11 bool) *Error {
	switch {
	case !http11:
		return errCodingInOld
	case c.hasLength:
		return errTwoFramings
	case !c.chunkedLast || c.chunkedCount > 1:
		return errNotChunked
	case c.codings > 1:
		return errCoding
	}
	return nil
}

func (c *controls) checkRequest(h *Head) *Error {
	switch {
	case c.hosts > 1:
		return errManyHosts
	case c.hosts == 0 && h.HTTP11:
		return errNoHost
	case !ValidHost(h.Host.Of(h.Bytes)):
		return errHost
	case c.expectsOther && h.HTTP11:
		return errExpectation
	}
	h.ExpectContinue = c.continues && h.HTTP11 && h.Length != 0 // RFC 9110 10.1.1
	return nil
}
