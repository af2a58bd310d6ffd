package site

import (
	"fmt"
	"io"
	"sync"
)

// What PathApp reads from the request, and the header that it sets.
const (
	AppArg      = "user"
	AppCookie   = "session"
	AppHeader   = "Accept-Language"
	AppSetName  = "Cache-Control"
	AppSetValue = "no-store"
)

// text lets each library pass values in its own form, so none pays for a conversion.
type text interface{ string | []byte }

var profileBuffers = sync.Pool{New: func() any { return new([]byte) }}

// WriteProfile writes the JSON answer of PathApp. It does not use encoding/json,
// whose cost would hide the server's.
func WriteProfile[T text](w io.Writer, user, session, language T) {
	buf := profileBuffers.Get().(*[]byte)
	defer profileBuffers.Put(buf)
	b := appendJSONString(append((*buf)[:0], `{"user":`...), user)
	b = appendJSONString(append(b, `,"session":`...), session)
	b = appendJSONString(append(b, `,"language":`...), language)
	b = append(b, '}')
	*buf = b
	_, _ = w.Write(b) // the client reports a failed connection
}

func appendJSONString[T text](dst []byte, s T) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
