package message

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
)

func TestSetPathDecodesNothingTwice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		sent := "/v1/" + randomText(rng, 6, "a", "/", "%", "%25", "%2525", "%20", "%2561", "%252e", "%252F", "%3F", "25", "61")
		for name, rewrite := range map[string]func(*URI) string{
			"Path":         func(u *URI) string { return string(u.Path()) },
			"PathOriginal": func(u *URI) string { return string(u.PathOriginal()) },
		} {
			var u URI
			u.SetEncodedPath(sent)
			seen := string(u.Path())
			u.SetPath(strings.TrimPrefix(rewrite(&u), "/v1"))
			if got := "/v1" + string(u.Path()); got != seen {
				t.Fatalf("%s of %q: %q became %q", name, sent, seen, got)
			}
		}
	}
}

func TestSetPathDecodesANewPath(t *testing.T) {
	var u URI
	u.SetPath("/%2541")
	u.RequestURI()
	u.SetPath("/%41") // nobody has seen the same text in Path
	wantText(t, "path", string(u.Path()), "/A")
	u.SetPath("/%2541")
	u.Path()
	u.SetPath("/a%20b")
	wantText(t, "path", string(u.Path()), "/a b")
}

func TestTargetHasTheQueryThatWasChecked(t *testing.T) {
	for _, query := range []string{"role=%zz&role=admin", "role=user;&role=admin", "role=100%", "role=a%20b+c"} {
		var req Request
		req.SetRequestURI("/?" + query)
		wantText(t, "unchecked target", string(req.Target()), "/?"+query)
		checked := string(req.URI().QueryArgs().Peek("role"))
		passed, err := url.ParseQuery(strings.TrimPrefix(string(req.Target()), "/?"))
		if err != nil || passed.Get("role") != checked {
			t.Errorf("%s: checked %q and passed on %v, %v", query, checked, passed, err)
		}
	}
}
