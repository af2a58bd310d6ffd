package message

import (
	"strings"
	"time"
)

// The dates that a client can read (RFC 6265 5.1.1).
var (
	firstCookieDate = time.Date(1601, time.January, 1, 0, 0, 0, 0, time.UTC)
	lastCookieDate  = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
)

// appendCookieDate writes the nearest date that a client can read. It would ignore
// any other, and keep the cookie for its session.
func appendCookieDate(dst []byte, date time.Time) []byte {
	if date.Before(firstCookieDate) {
		date = firstCookieDate
	} else if date.After(lastCookieDate) {
		date = lastCookieDate
	}
	return AppendHTTPDate(dst, date)
}

// parseCookieDate follows RFC 6265 5.1.1, which takes the parts of a date in any
// order and passes over all else, a zone included.
func parseCookieDate(text string) (_ time.Time, ok bool) {
	var clock [3]int
	var month time.Month
	hasClock := false
	day := -1
	year := -1
	for token := range strings.FieldsFuncSeq(text, isDateDelimiter) {
		number, digits := leadingNumber(token)
		switch read, isClock := parseClock(token); {
		case !hasClock && isClock:
			clock = read
			hasClock = true
		case day < 0 && (digits == 1 || digits == 2):
			day = number
		case month == 0 && digits == 0:
			month = leadingMonth(token)
		case year < 0 && digits >= 2 && digits <= 4:
			year = number
		}
	}
	if !hasClock || month == 0 || year < 0 {
		return time.Time{}, false
	}
	if year < 70 {
		year += 2000
	} else if year < 100 {
		year += 1900
	}
	date := time.Date(year, month, day, clock[0], clock[1], clock[2], 0, time.UTC)
	hour, minute, second := date.Clock() // a part that is out of range has carried over
	return date, date.Day() == day && [3]int{hour, minute, second} == clock && !date.Before(firstCookieDate)
}

func isDateDelimiter(r rune) bool {
	isAlphanumeric := (r >= '0' && r <= '9') || (r|0x20 >= 'a' && r|0x20 <= 'z')
	return r == '\t' || (r >= ' ' && r <= '~' && r != ':' && !isAlphanumeric)
}

// leadingNumber reads the digits that s starts with. Many of them overflow the number.
func leadingNumber(s string) (number, digits int) {
	for ; digits < len(s) && s[digits]-'0' < 10; digits++ {
		number = 10*number + int(s[digits]-'0')
	}
	return number, digits
}

func leadingMonth(token string) time.Month {
	for month := time.January; month <= time.December; month++ {
		if hasPrefixFold(token, month.String()[:3]) {
			return month
		}
	}
	return 0
}

func parseClock(token string) (clock [3]int, ok bool) {
	for i := range clock {
		var digits int
		clock[i], digits = leadingNumber(token)
		token, ok = strings.CutPrefix(token[digits:], ":")
		if digits < 1 || digits > 2 || (!ok && i < len(clock)-1) {
			return clock, false
		}
	}
	return clock, true
}
