package message

import (
	"strings"
	"time"
)

const dateLayout = "Mon, 02 Jan 2006 15:04:05 GMT"

// The three spellings of RFC 9110 5.6.7 and those that cookies add, without their zone.
var dateLayouts = [...]string{
	"Mon, 2 Jan 2006 15:04:05",
	"Mon, 2-Jan-2006 15:04:05",
	"Monday, 2-Jan-06 15:04:05",
	"Mon Jan _2 15:04:05 2006",
	"Mon, 2-Jan-06 15:04:05",
	"Mon, 2 Jan 06 15:04:05",
	"Monday, 2-Jan-2006 15:04:05",
	"Monday, 2 Jan 2006 15:04:05",
}

// AppendHTTPDate appends date in the form Sun, 06 Nov 1994 08:49:37 GMT.
func AppendHTTPDate(dst []byte, date time.Time) []byte {
	return date.UTC().AppendFormat(dst, dateLayout)
}

// ParseHTTPDate parses a date in any spelling of RFC 9110 5.6.7, or as cookies
// have it with dashes, in any letter case. The result is in UTC.
func ParseHTTPDate(date []byte) (time.Time, error) {
	text := trim(asString(date))
	if i := strings.LastIndexByte(text, ' '); i >= 0 {
		if zone := text[i+1:]; equalFold(zone, "GMT") || equalFold(zone, "UTC") || zone == "+0000" || zone == "-0000" {
			text = trim(text[:i])
		}
	}
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errDate
}
