package http1

var plainNameBytes = byteSet(alphanumerics + "-")

// plainFieldsGo reads field lines from start into fields, for as long as they are
// written as nearly all are: letters, digits and dashes, a colon, one space, a value
// with no tab and no space at either end, and CRLF. It returns how many there were
// and where they end. Any other line is left to parseField.
func plainFieldsGo(in []byte, start int, fields []Field) (count, end int) {
	for ; count < len(fields); count++ {
		colon := start + leading(&plainNameBytes, in[start:])
		value := colon + len(": ")
		if colon == start || value > len(in) || string(in[colon:value]) != ": " {
			break
		}
		cr := value + leadingFrom(' ', in[value:])
		if cr+len(CRLF) > len(in) || string(in[cr:cr+len(CRLF)]) != CRLF || in[value] == ' ' || in[cr-1] == ' ' {
			break
		}
		fields[count] = Field{span(start, colon), span(value, cr)}
		start = cr + len(CRLF)
	}
	return count, start
}
