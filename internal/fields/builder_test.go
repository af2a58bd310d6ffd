package fields

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

const (
	testMaxSize   = 300
	testMaxFields = 6
	getRoot       = ":method|GET|:scheme|https|:authority|h|:path|/"
)

func newBuilder() *Builder {
	return &Builder{Major: 2, MaxSize: testMaxSize, MaxFields: testMaxFields}
}

// addAll adds names and values that are parted by bars.
func addAll(b *Builder, list string) {
	parts := strings.Split(list, "|")
	for pair := range slices.Chunk(parts[:len(parts)&^1], 2) {
		name, value := pair[0], pair[1]
		b.Add([]byte(name+Separator+value+LineEnd), len(name), ClassOfName([]byte(name)).WithValue([]byte(value)))
	}
}

func buildHead(b *Builder, list string, hasBody bool) (*Head, *Error) {
	h := new(Head)
	b.BeginHead(h)
	addAll(b, list)
	return h, b.EndHead(hasBody)
}

func describe(s *Section) string {
	var list []string
	for _, f := range s.Fields {
		list = append(list, string(f.Name.Of(s.Bytes))+"="+string(f.Value.Of(s.Bytes)))
	}
	return strings.Join(list, ",")
}

func TestBuiltHead(t *testing.T) {
	h, fault := buildHead(newBuilder(), ":path|/a?b|:authority|h:1|:method|PUT|:scheme|http|cookie|a|x| y\t|host|H:1|cookie|b|expect|100-continue", true)
	if fault != nil {
		t.Fatal(fault)
	}
	var got []string
	for _, span := range []Span{h.Method, h.Target, h.Version, h.Host} {
		got = append(got, string(span.Of(h.Bytes)))
	}
	got = append(got, describe(&h.Section), string(h.Bytes[h.FieldsStart:]))
	want := []string{"PUT", "/a?b", "HTTP/2.0", "h:1", "host=h:1,x=y,expect=100-continue,cookie=a; b",
		"host: h:1\r\nx:  y\t\r\nexpect: 100-continue\r\ncookie: a; b\r\n\r\n"}
	if !slices.Equal(got, want) || h.Length != Chunked || !h.ExpectContinue {
		t.Errorf("got %q and %+v", got, h)
	}
}

func TestFaultsOfABuiltHead(t *testing.T) {
	const accepted, malformed = 0, -1
	long := strings.Repeat("a", testMaxSize)
	fits := long[len("GET / HTTP/2.0\r\nhost: h\r\nx: \r\n\r\n"):]
	b := newBuilder() // one for all, so that nothing may be left of a refused head
	for list, want := range map[string]int{
		getRoot: accepted,
		getRoot + "|te|Trailers|content-length|0":              accepted,
		getRoot + "|x|" + fits:                                 accepted,
		getRoot + strings.Repeat("|x|y", testMaxFields-1):      accepted,
		":method|GET|:scheme|https|:path|/|host|h":             accepted,
		":method|OPTIONS|:scheme|https|:authority|h|:path|*":   accepted,
		":method|CONNECT|:authority|h:1":                       accepted,
		"":                                                     malformed,
		":method|GET|:authority|h|:path|/":                     malformed,
		":method|GET|:scheme|https|:authority|h":               malformed,
		":scheme|https|:authority|h|:path|/":                   malformed,
		":method|G T|:scheme|https|:authority|h|:path|/":       malformed,
		":method|GET|:scheme|http|:authority|h|:path|http://h": malformed,
		":method|CONNECT|:authority|h:1|:path|/":               malformed,
		":method|CONNECT":                                      malformed,
		getRoot + "|:path|/":                                   malformed,
		getRoot + "|:status|200":                               malformed,
		":method|GET|:scheme|https|:path|/|x|y|:authority|h":   malformed,
		getRoot + "|X|y":                                       malformed,
		getRoot + "||y":                                        malformed,
		getRoot + "|x|a\nb":                                    malformed,
		getRoot + "|x|\x01|y|\x00":                             malformed,
		getRoot + "|connection|close":                          malformed,
		getRoot + "|te|gzip":                                   malformed,
		getRoot + "|host|other":                                malformed,
		getRoot + "|content-length|1":                          malformed,
		getRoot + " a":                                         400,
		getRoot + "\x7f":                                       400,
		getRoot + "|cookie|\x01":                               400,
		getRoot + "|content-length|+0":                         400,
		":method|GET|:scheme|https|:authority|h|:path|*":       400,
		":method|GET|:scheme|https|:path|/":                    400,
		":method|GET|:scheme|https|:path|/|host|h|host|h":      400,
		":method|GET|:scheme|https|:authority|u@h|:path|/":     400,
		":method|CONNECT|:authority|h":                         400,
		getRoot + "|host|h|host|h":                             400,
		getRoot + strings.Repeat("|cookie|  ", testMaxSize):    431,
		getRoot + "|cookie|a" + strings.Repeat("|cookie|          ", testMaxSize/10): 431,
		getRoot + long:           414,
		getRoot + "|expect|more": 417,
		getRoot + "|x|a" + fits:  431,
		getRoot + "|cookie|" + fits[:200] + "|cookie|" + fits: 431,
		getRoot + strings.Repeat("|x|y", testMaxFields):       431,
		getRoot + "|cookie|a|x|y|x|y|x|y|x|y|x|y":             431,
		":method|GET|:scheme|http|:path|/|:authority|" + long: 431,
	} {
		got := accepted
		if _, fault := buildHead(b, list, false); fault == ErrMalformed {
			got = malformed
		} else if fault != nil {
			got = fault.Status
		}
		if got != want {
			t.Errorf("%.90q: got %d, want %d", list, got, want)
		}
	}
}

func TestNothingIsLeftOfAHeadThatWasNeverEnded(t *testing.T) {
	b := newBuilder()
	b.BeginHead(new(Head))
	addAll(b, getRoot+"|cookie|secret|expect|more")
	h, fault := buildHead(b, getRoot, false)
	if fault != nil || describe(&h.Section) != "host=h" {
		t.Errorf("got %q, %v", h.Bytes, fault)
	}
}

func TestBuiltTrailer(t *testing.T) {
	b := newBuilder()
	var s Section
	b.BeginTrailer(&s)
	addAll(b, "cookie|a|content-length| x|cookie|b")
	if fault := b.EndTrailer(); fault != nil || describe(&s) != "cookie=a,content-length=x,cookie=b" {
		t.Errorf("got %q, %v", describe(&s), fault)
	}
	b.BeginTrailer(&s)
	addAll(b, ":path|/")
	if fault := b.EndTrailer(); fault != ErrMalformed {
		t.Errorf("a pseudo-header field: got %v", fault)
	}
}

// No field passes for another when a proxy writes the head as HTTP/1.1.
func FuzzBuiltFieldsStayApart(f *testing.F) {
	f.Add(getRoot + "|content-length|4|cookie|a|x| y |cookie|b|host|H")
	f.Add(getRoot + "|x|y\r\ntransfer-encoding: chunked")
	f.Add(getRoot + " HTTP/1.1|x: y|z")
	f.Add(":method|CONNECT|:authority|h:1|te|trailers")
	f.Fuzz(func(t *testing.T, list string) {
		h, fault := buildHead(newBuilder(), list, true)
		if fault != nil {
			return
		}
		lines := strings.Split(string(h.Bytes), LineEnd)
		if len(lines) != len(h.Fields)+3 || bytes.ContainsAny(h.Target.Of(h.Bytes), " \t") {
			t.Fatalf("%q became %q", list, h.Bytes)
		}
		for i, field := range h.Fields {
			name, value, _ := strings.Cut(lines[1+i], ":")
			same := name == string(field.Name.Of(h.Bytes)) && strings.Trim(value, " \t") == string(field.Value.Of(h.Bytes))
			if !same || !IsToken(name) || HasControl([]byte(value)) || IsConnectionSpecific([]byte(name)) {
				t.Fatalf("%q became %q", list, h.Bytes)
			}
		}
	})
}
