package fields

// Controls gathers the fields of a head that decide how it is routed and framed.
// The zero value has seen none.
type Controls struct {
	Hosts        int   // the number of Host fields
	Length       int64 // the value of Content-Length
	HasLength    bool
	Codings      int  // the number of elements in Transfer-Encoding
	ChunkedCount int  // how many of those are chunked
	ChunkedLast  bool // the last of them is
	Closes       bool // Connection lists close
	KeepsAlive   bool // Connection lists keep-alive

	continues    bool
	expectsOther bool
}

// ControlInitials has the first letter of each name that Gather looks for, by its length.
// It rules out most other names. It never changes.
var ControlInitials = [32]byte{
	len("host"):              'h',
	len("expect"):            'e',
	len("connection"):        'c',
	len("content-length"):    'c',
	len("transfer-encoding"): 't',
}

// Gather adds all fields of h, and sets h.Host.
func (c *Controls) Gather(h *Head) *Error {
	for i := range h.Fields {
		field := &h.Fields[i]
		if ControlInitials[(field.Name.End-field.Name.Start)%32] != h.Bytes[field.Name.Start]|0x20 {
			continue
		}
		if err := c.add(h, field); err != nil {
			return err
		}
	}
	return nil
}

func (c *Controls) add(h *Head, field *Field) *Error {
	name := field.Name.Of(h.Bytes)
	value := field.Value.Of(h.Bytes)
	switch {
	case EqualFold(name, "Host"):
		c.Hosts++
		h.Host = field.Value
	case EqualFold(name, "Connection"):
		c.addConnectionOptions(value)
	case EqualFold(name, "Content-Length"):
		return c.AddLength(value)
	case EqualFold(name, "Transfer-Encoding"):
		c.addCodings(value)
	case EqualFold(name, "Expect"):
		c.AddExpectations(value)
	}
	return nil
}

func (c *Controls) addConnectionOptions(list []byte) {
	if string(list) == "keep-alive" {
		c.KeepsAlive = true
		return
	}
	for len(list) > 0 {
		var option []byte
		option, list = CutElement(list)
		c.Closes = c.Closes || EqualFold(option, "close")
		c.KeepsAlive = c.KeepsAlive || EqualFold(option, "keep-alive")
	}
}

// AddExpectations adds the value of an Expect field.
func (c *Controls) AddExpectations(list []byte) {
	for len(list) > 0 {
		var expectation []byte
		expectation, list = CutElement(list)
		if EqualFold(expectation, "100-continue") {
			c.continues = true
		} else if len(expectation) > 0 {
			c.expectsOther = true
		}
	}
}

// AddLength adds the value of a Content-Length field.
func (c *Controls) AddLength(value []byte) *Error {
	length, ok := ParseLength(value)
	if !ok {
		return ErrLength
	}
	if c.HasLength && length != c.Length {
		return ErrManyLengths
	}
	c.Length = length
	c.HasLength = true
	return nil
}

// addCodings counts empty elements too: recipients disagree about "chunked,".
func (c *Controls) addCodings(list []byte) {
	for more := true; more; more = list != nil {
		var coding []byte
		coding, list = CutElement(list)
		c.Codings++
		c.ChunkedLast = EqualFold(coding, "chunked")
		if c.ChunkedLast {
			c.ChunkedCount++
		}
	}
}

// CheckRequest applies the rules for Host and Expect, and sets h.ExpectContinue.
// h.Host, h.HTTP11 and h.Length must be final.
func (c *Controls) CheckRequest(h *Head, hosts *HostCache) *Error {
	switch {
	case c.Hosts > 1:
		return ErrManyHosts
	case c.Hosts == 0 && h.HTTP11:
		return ErrNoHost
	case !hosts.Valid(h.Host.Of(h.Bytes)):
		return ErrHost
	case c.expectsOther && h.HTTP11:
		return ErrExpectation
	}
	h.ExpectContinue = c.continues && h.HTTP11 && h.Length != 0 // RFC 9110 10.1.1
	return nil
}
