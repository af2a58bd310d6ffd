package compress

import (
	"bytes"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/codec"
	"github.com/tinehttp/tine/internal/msgops"
)

// maxKeptTags is the largest buffer that a tagEditor keeps for the next request.
const maxKeptTags = 1 << 10

// A tagEditor gives a compressed body a strong ETag of its own (RFC 9110 8.8.3):
// "v1" becomes "v1~gzip". It takes the mark off again in a request's conditions, so
// that the handler sees the tags that it made. A weak tag would need no undoing, but
// could never satisfy If-Match. If-Range keeps the mark, and so fails, as it must.
type tagEditor struct {
	asked   []byte // If-None-Match as the client sent it
	scratch []byte
}

// reset forgets the last request.
func (t *tagEditor) reset() {
	if cap(t.asked)+cap(t.scratch) > maxKeptTags {
		*t = tagEditor{}
	}
	t.asked = t.asked[:0]
}

// unmarkConditions reports whether If-Match named a compressed body.
func (t *tagEditor) unmarkConditions(h *tine.RequestHeader, coding codec.Coding) bool {
	// A copy in another coding is of no use to this client, but any proves what it has seen.
	t.asked = appendField(t.asked[:0], h, tine.HeaderIfNoneMatch)
	t.scratch = append(t.scratch[:0], t.asked...)
	t.unmark(h, tine.HeaderIfNoneMatch, coding)
	t.scratch = appendField(t.scratch[:0], h, tine.HeaderIfMatch)
	return t.unmark(h, tine.HeaderIfMatch, codec.All[:]...)
}

func appendField(dst []byte, h *tine.RequestHeader, name string) []byte {
	for i, value := range msgops.RequestValues(h, name) {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(dst, value...)
	}
	return dst
}

// unmark sets a field, whose value is in scratch, without the marks of some codings.
func (t *tagEditor) unmark(h *tine.RequestHeader, name string, codings ...codec.Coding) (hadAny bool) {
	kept := t.scratch[:0]
	for rest := t.scratch; len(rest) > 0; {
		part, after, quoted := bytes.Cut(rest, []byte{'"'})
		if i := bytes.LastIndexByte(part, '~'); quoted && i >= 0 {
			for _, coding := range codings {
				if coding != "" && string(part[i+1:]) == string(coding) {
					part = part[:i]
					break
				}
			}
		}
		kept = append(kept, part...)
		rest = after
		if quoted {
			kept = append(kept, '"')
		}
	}
	hadAny = len(kept) < len(t.scratch)
	if hadAny {
		h.SetBytesV(name, kept)
	}
	return hadAny
}

// marked returns the response's ETag with a mark, or nil if it needs none.
func (t *tagEditor) marked(h *tine.ResponseHeader, coding codec.Coding) []byte {
	tag := h.Peek(tine.HeaderETag)
	if len(tag) == 0 || bytes.HasPrefix(tag, []byte("W/")) {
		return nil
	}
	t.scratch = append(append(t.scratch[:0], '"'), bytes.Trim(tag, `"`)...)
	t.scratch = append(append(append(t.scratch, '~'), coding...), '"')
	return t.scratch
}

func (t *tagEditor) mark(h *tine.ResponseHeader, coding codec.Coding) {
	if tag := t.marked(h, coding); tag != nil {
		h.SetBytesV(tine.HeaderETag, tag)
	}
}

// markIfAsked makes a 304 name the copy that the client has.
func (t *tagEditor) markIfAsked(h *tine.ResponseHeader, coding codec.Coding) {
	if tag := t.marked(h, coding); tag != nil && bytes.Contains(t.asked, tag) {
		h.SetBytesV(tine.HeaderETag, tag)
	}
}
