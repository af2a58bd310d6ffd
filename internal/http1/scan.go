package http1

import "github.com/tinehttp/tine/internal/fields"

// plainNameLength counts the letters, digits and dashes at the start of b.
func plainNameLength(b []byte) int {
	for i, c := range b {
		if (c|0x20)-'a' > 'z'-'a' && !isDigit(c) && c != '-' {
			return i
		}
	}
	return len(b)
}

// plainFieldsGo reads field lines from start into list, for as long as they are
// written as nearly all are: letters, digits and dashes, a colon, one space, a value
// with no tab and no space at either end, and CRLF. It returns how many there were
// and where they end. Any other line is left to parseField.
func plainFieldsGo(in []byte, start int, list []fields.Field) (count, end int) {
	for ; count < len(list); count++ {
		colon := start + plainNameLength(in[start:])
		value := colon + len(": ")
		if colon == start || value > len(in) || string(in[colon:value]) != ": " {
			break
		}
		cr := value + fields.LeadingFrom(' ', in[value:])
		if cr+len(CRLF) > len(in) || string(in[cr:cr+len(CRLF)]) != CRLF || in[value] == ' ' || in[cr-1] == ' ' {
			break
		}
		list[count] = fields.Field{Name: fields.SpanOf(start, colon), Value: fields.SpanOf(value, cr)}
		start = cr + len(CRLF)
	}
	return count, start
}
