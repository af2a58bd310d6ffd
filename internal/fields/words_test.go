package fields

import (
	"bytes"
	"net/textproto"
	"reflect"
	"strings"
	"testing"
)

// eachVariant visits each prefix of text, with each byte value in each place.
func eachVariant(text string, visit func(variant []byte)) {
	for size := range len(text) + 1 {
		visit([]byte(text[:size]))
		for i := range size {
			for c := range 256 {
				variant := []byte(text[:size])
				variant[i] = byte(c)
				visit(variant)
			}
		}
	}
}

func indexOrEnd(b []byte, stop func(c byte) bool) int {
	for i, c := range b {
		if stop(c) {
			return i
		}
	}
	return len(b)
}

func lowerASCII(b []byte) string {
	lower := bytes.Clone(b)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}

func TestScansOfWordsAgreeWithScansOfBytes(t *testing.T) {
	const text = "Az!~@[`{09-zZaA_\x80\xff\xc1/.?"
	for _, text := range []string{text, strings.Repeat("a~!", 7)} {
		eachVariant(text, func(b []byte) {
			if got, want := PrintableLength(b), indexOrEnd(b, func(c byte) bool { return c < ' ' || c > '~' }); got != want {
				t.Fatalf("PrintableLength(%q) = %d, want %d", b, got, want)
			}
			if got, want := VisibleLength(b), indexOrEnd(b, func(c byte) bool { return c <= ' ' || c == 0x7f }); got != want {
				t.Fatalf("VisibleLength(%q) = %d, want %d", b, got, want)
			}
			control := indexOrEnd(b, func(c byte) bool { return (c < ' ' && c != '\t') || c == 0x7f })
			if got := HasControl(b); got != (control < len(b)) {
				t.Fatalf("HasControl(%q) = %v", b, got)
			}
			other := text[:len(b)]
			if got := EqualFold(b, other); got != (lowerASCII(b) == lowerASCII([]byte(other))) {
				t.Fatalf("EqualFold(%q, %q) = %v", b, other, got)
			}
		})
	}
}

func TestNamesAreNormalizedAsTextprotoDoes(t *testing.T) {
	for _, name := range []string{"x-aZ--bcdefgH-i-JKLMNOPq-r", "-ABCDEF-ghijklm-N"} {
		eachVariant(name, func(b []byte) {
			if !IsToken(string(b)) {
				return
			}
			want := textproto.CanonicalMIMEHeaderKey(string(b))
			NormalizeName(b)
			if string(b) != want {
				t.Fatalf("got %q, want %q", b, want)
			}
		})
	}
}

func TestAPlainPathHasNothingToDecodeOrResolve(t *testing.T) {
	for _, path := range []string{"/ab/c.d/efghijk/l/m&n.", "/abcdefghijklmnopqrs"} {
		eachVariant(path, func(b []byte) {
			odd := indexOrEnd(b, func(c byte) bool { return c <= ' ' || c == 0x7f || c == '%' || c == '?' || c == '#' })
			want := bytes.HasPrefix(b, []byte("/")) && odd == len(b) && !bytes.Contains(b, []byte("//")) && !bytes.Contains(b, []byte("/."))
			if got := IsPlainPath(b); got != want {
				t.Fatalf("IsPlainPath(%q) = %v", b, got)
			}
		})
	}
}

// What a short way of adding accepts must be clean, and must leave the table as Add does.
func TestShortWaysOfAddingAgreeWithAdd(t *testing.T) {
	var got, want Table
	accepted := 0
	check := func(name, value string, add func() bool) {
		for _, table := range []*Table{&got, &want} {
			table.Reset()
			table.Add("First", "1")
			table.Fields = append(table.Fields, Field{}, Field{})[:1]
		}
		if add() {
			accepted++
			if !IsToken(name) || HasControl([]byte(value)) {
				t.Fatalf("%q: %q was accepted", name, value)
			}
			NormalizeName(want.Name(want.Add(name, value)))
		}
		if !reflect.DeepEqual(&got, &want) {
			t.Fatalf("%q: %q gives %q, want %q", name, value, got.Text, want.Text)
		}
	}
	eachVariant("first-lONGer-name", func(b []byte) {
		name := string(b)
		check(name, "v", func() bool { return got.AddIfNew(RoleOf(name), name, "v", true) })
		if lowerASCII(b) == "first" && len(got.Fields) > 1 {
			t.Fatalf("%q was taken for a new name", name)
		}
	})
	eachVariant("application/json; charset=utf-8;a", func(b []byte) {
		value := string(b)
		check("Name", value, func() bool { return got.AddIfNew(Ordinary, "Name", value, true) })
		got.SetContentType(value)
		want.SetKnown("Content-Type", value)
		if !reflect.DeepEqual(&got, &want) {
			t.Fatalf("Content-Type %q gives %q, want %q", value, got.Text, want.Text)
		}
	})
	if accepted < 50000 {
		t.Errorf("only %d fields took a short way", accepted)
	}
}

func TestClearLeavesNothingOfAHead(t *testing.T) {
	var h Head
	for _, field := range reflect.ValueOf(&h).Elem().Fields() {
		switch value := field.Addr().Interface().(type) {
		case *Span:
			*value = Span{1, 2}
		case *MethodKind:
			*value = HeadMethod
		case *bool:
			*value = true
		case *Section:
			*value = Section{[]byte("a"), make([]Field, 1)}
		default:
			field.SetInt(1)
		}
	}
	h.Clear()
	if want := (Head{Section: Section{[]byte{}, []Field{}}}); !reflect.DeepEqual(h, want) {
		t.Errorf("got %+v", h)
	}
}

func TestIndexMatchesWholeNames(t *testing.T) {
	const longest = "Accept-Language-1[x"
	for _, size := range []int{0, 1, 2, 3, 4, 7, 8, 9, len(longest)} {
		name := longest[:size]
		var table Table
		table.Add(name+"x", "")
		table.Add(name, "")
		table.MarkEdited()
		eachVariant(name, func(variant []byte) {
			if got, want := table.Index(string(variant), 0) == 1, lowerASCII(variant) == lowerASCII([]byte(name)); got != want {
				t.Fatalf("Index(%q) finds %q: %v", variant, name, got)
			}
			if got, want := table.IndexExact(string(variant), 0) == 1, string(variant) == name; got != want {
				t.Fatalf("IndexExact(%q) finds %q: %v", variant, name, got)
			}
		})
	}
}
