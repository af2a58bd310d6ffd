package http1

import (
	"bytes"

	"github.com/tinehttp/tine/internal/fields"
)

// maxPlainName is the longest name that one load of 32 bytes holds with its colon.
const maxPlainName = 31

// plainFieldsGo reads field lines from start into the spare capacity of list, for as long
// as they are written as nearly all are: a short name, a colon, one space, printable ASCII
// with no space at either end, and CRLF. It returns where they end, and overwrites found's
// result. Any other line is left to parseField.
func plainFieldsGo(in []byte, start int, list *[]fields.Field, found *scan) (end int) {
	found.scanResult = scanResult{}
	for len(*list) < cap(*list) {
		colon := start + fields.TokenLength(in[start:])
		value := colon + len(": ")
		if colon == start || colon-start > maxPlainName || value > len(in) || string(in[colon:value]) != ": " {
			break
		}
		cr := value + fields.PrintableLength(in[value:])
		if cr+len(CRLF) > len(in) || string(in[cr:cr+len(CRLF)]) != CRLF || in[value] == ' ' || in[cr-1] == ' ' {
			break
		}
		*list = append(*list, fields.Field{Name: fields.SpanOf(start, colon), Value: fields.SpanOf(value, cr)})
		found.add(in[start:colon], in[value:cr], fields.SpanOf(value, cr))
		start = cr + len(CRLF)
	}
	found.complete = bytes.HasPrefix(in[start:], []byte(CRLF))
	return start
}

// A scan has what plainFields needs besides its input, and what it finds besides the fields.
type scan struct {
	scanResult
	hosts fields.HostCache
}

// A scanResult tells chiefly of the fields that [fields.Controls] gathers.
type scanResult struct {
	host, length fields.Span // the last value of Host, and of Content-Length
	controls     uint32      // the fields that may be controls, but for Connection: keep-alive
	complete     bool        // the empty line follows
	knowsHost    bool        // hosts has the value of that Host; the assembly may not see that
}

// controlInitials is here for the assembly to read.
var controlInitials = fields.ControlInitials

func (s *scan) add(name, value []byte, where fields.Span) {
	switch {
	case controlInitials[len(name)] != name[0]|0x20:
		return
	case len(name) == len("Connection") && fields.EqualFold(value, "keep-alive"):
		return
	case fields.EqualFold(name, "Host"):
		s.host = where
		s.knowsHost = s.hosts.Has(value)
	case fields.EqualFold(name, "Content-Length"):
		s.length = where
	}
	s.controls++
}
