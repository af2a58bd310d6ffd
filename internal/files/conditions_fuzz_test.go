package files

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The grammar of RFC 9110 8.8.3.
const entityTag = `(?:W/)?"[^"\x00-\x20\x7f]*"`

func FuzzEntityTags(f *testing.F) {
	tags := regexp.MustCompile(entityTag)
	wellFormed := regexp.MustCompile(`^[, \t]*(?:` + entityTag + `[ \t]*(?:,[, \t]*|$))*$`)
	f.Add(`"a,b", W/"c" ,"*"`, "c")
	f.Add(`"a", "b"`, ", ")
	f.Add(`"a`, "a")
	f.Fuzz(func(t *testing.T, list, opaque string) {
		etag := `"` + opaque + `"`
		lists := [][]byte{[]byte(list)}
		v := validators{etag: []byte(etag)}
		strong := v.isAmong(lists, strongly)
		weak := v.isAmong(lists, weakly)
		if (strong && !weak) || (weak && !strings.Contains(list, etag) && !strings.Contains(list, "*")) {
			t.Fatalf("%q matches %q: strongly %v, weakly %v", list, etag, strong, weak)
		}
		if wellFormed.MatchString(list) {
			all := tags.FindAllString(list, -1)
			if strong != slices.Contains(all, etag) || weak != (strong || slices.Contains(all, "W/"+etag)) {
				t.Fatalf("%q against %q: strongly %v, weakly %v", all, etag, strong, weak)
			}
		}
	})
}
