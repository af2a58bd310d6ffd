package message

import (
	"bytes"
	"errors"
	"io"
	"mime/multipart"
	"strings"
	"testing"
)

func TestAWrittenFormCannotGainAPart(t *testing.T) {
	for value, want := range map[string]error{
		"plain": nil, "a--edge": nil, "a\r\n--edg": nil,
		"--edge": errBoundaryInPart, "a\r\n--edge\r\n": errBoundaryInPart, "a\n--edge--": errBoundaryInPart,
	} {
		var wire bytes.Buffer
		err := WriteMultipartForm(&wire, &multipart.Form{Value: map[string][]string{"k": {value}}}, "edge")
		if !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", value, err, want)
		}
		if err == nil {
			if form, err := multipart.NewReader(&wire, "edge").ReadForm(1 << 10); err != nil || form.Value["k"][0] != value {
				t.Errorf("%q came back as %v, %v", value, form, err)
			}
		}
		guard := guardPart(io.Discard, "edge")
		bytewise := error(nil)
		for i := 0; i < len(value) && bytewise == nil; i++ {
			_, bytewise = guard.Write([]byte{value[i]})
		}
		if !errors.Is(bytewise, want) {
			t.Errorf("%q, a byte at a time: got %v, want %v", value, bytewise, want)
		}
	}
}

func TestAFileIsWrittenUnderItsPresentNames(t *testing.T) {
	const received = `form-data; name=old; filename="dir/a.txt"`
	for _, test := range []struct{ name, filename, disposition string }{
		{"old", "a.txt", `form-data; name="old"; filename="a.txt"`},
		{"new", "a.txt", `form-data; name="new"; filename="a.txt"`},
		{"old", "b\r\n.txt", `form-data; name="old"; filename="b%0D%0A.txt"`},
	} {
		const rest = "\r\nContent-Type: a/b\r\n\r\ntext\r\n--edge--\r\n"
		form, err := multipart.NewReader(strings.NewReader("--edge\r\nContent-Disposition: "+received+rest), "edge").ReadForm(1 << 10)
		must(t, err)
		form.File["old"][0].Filename = test.filename
		form.File = map[string][]*multipart.FileHeader{test.name: form.File["old"]}
		var wire bytes.Buffer
		must(t, WriteMultipartForm(&wire, form, "edge"))
		wantText(t, "form", wire.String(), "--edge\r\nContent-Disposition: "+test.disposition+rest)
	}
}

func TestAFilesHeaderStaysText(t *testing.T) {
	const start, end = "--edge\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a\"\r\n", "\r\ntext\r\n--edge--\r\n"
	for field, want := range map[[2]string]string{
		{"X", "a\r\n\r\n--edge\r\nY: b"}:             "X: a    --edge  Y: b\r\n",
		{"X: a\r\nY", "b"}:                           "X__a__y: b\r\n",
		{"content-disposition", "form-data; name=g"}: "",
	} {
		form, err := multipart.NewReader(strings.NewReader(start+end), "edge").ReadForm(1 << 10)
		must(t, err)
		form.File["f"][0].Header[field[0]] = []string{field[1]}
		var wire bytes.Buffer
		must(t, WriteMultipartForm(&wire, form, "edge"))
		wantText(t, "form", wire.String(), start+want+end)
	}
}
