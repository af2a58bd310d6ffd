package message

import (
	"fmt"
	"io"
	"math/rand/v2"
	"mime/multipart"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

// randomForm is mostly valid, with the sizes at which a file changes its place.
func randomForm(random *rand.Rand) string {
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	eol := pick("\r\n", "\r\n", "\n")
	var form strings.Builder
	form.WriteString(pick("", "", "preamble"+eol))
	for range random.IntN(6) {
		form.WriteString("--x" + pick("", "", " \t") + eol)
		form.WriteString("Content-Disposition: " + pick("form-data", "form-data", "form-data", "attachment"))
		form.WriteString(pick("; name=a", "; name=a", `; name="b c"`, `; name=""`, ""))
		form.WriteString(pick("", "", "; filename=f", `; filename="d/../é.txt"`, `; filename=""`) + eol)
		form.WriteString(pick("", "", "Content-Type: text/plain"+eol, "A: b"+eol+" c"+eol+"A: d"+eol, "Content-Transfer-Encoding: quoted-printable"+eol))
		form.WriteString(eol)
		size := []int{0, 1, 100, minFileMemory, minFileMemory + 1, 70_000}[random.IntN(6)]
		if random.IntN(150) == 0 {
			size = maxFormMemory - 1 + random.IntN(3)
		}
		piece := pick("a", "\r\n", "\r", "k: v\n", "\r\n--xy", "=41", "--")
		form.WriteString(strings.Repeat(piece, size/len(piece)+1)[:size] + eol)
	}
	form.WriteString("--x--" + pick(eol, "", eol+"epilogue"))
	text := form.String()
	at := random.IntN(len(text))
	switch random.IntN(8) {
	case 0:
		return text[:at]
	case 1:
		return text[:at] + pick("\n", ":", "\x00", eol+"--x"+eol) + text[at:]
	}
	return text
}

// describeForm returns all that a program can see of a form, and removes its files.
func describeForm(t *testing.T, form *multipart.Form, err error) any {
	if err != nil {
		return "an error"
	}
	defer form.RemoveAll() //nolint:errcheck // the test looks at the directory
	files := map[string][]string{}
	for name, headers := range form.File {
		for _, header := range headers {
			file, err := header.Open()
			if err != nil {
				t.Fatal(err)
			}
			content, err := io.ReadAll(file)
			file.Close()
			files[name] = append(files[name], fmt.Sprint(header.Filename, header.Header, header.Size, err), string(content))
		}
	}
	return []any{form.Value, files}
}

func TestStreamedFormIsWhatReadFormMakes(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	for seed := range uint64(400) {
		text := randomForm(rand.New(rand.NewPCG(seed, 0)))
		source := func() io.Reader { return strings.NewReader(text) }
		if seed%2 == 0 {
			source = func() io.Reader { return iotest.DataErrReader(strings.NewReader(text)) }
		}
		form, wantErr := multipart.NewReader(source(), "x").ReadForm(maxFormMemory)
		want := describeForm(t, form, wantErr)
		form, err := readForm(source(), "x", maxFormMemory, nil)
		if got := describeForm(t, form, err); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: the forms differ; got error %v, want %v, for %.300q", seed, err, wantErr, text)
		}
	}
	if left, _ := os.ReadDir(directory); len(left) > 0 {
		t.Errorf("%d files are left", len(left))
	}
}

func TestStreamedFormHasTheLimitsOfReadForm(t *testing.T) {
	const start = "--x\r\nContent-Disposition: form-data; name=a\r\n\r\n"
	for _, parts := range []string{
		strings.Repeat(start+"\r\n", maxFormParts),
		strings.Repeat(start+"\r\n", maxFormParts+1),
		start + strings.Repeat("a", maxFormText-1000) + "\r\n",
		start + strings.Repeat("a", maxFormText+1) + "\r\n",
	} {
		_, want := multipart.NewReader(strings.NewReader(parts+"--x--"), "x").ReadForm(maxFormMemory)
		if _, got := readForm(strings.NewReader(parts+"--x--"), "x", maxFormMemory, nil); got != want { //nolint:errorlint // neither wraps
			t.Errorf("%d bytes: got %v, want %v", len(parts), got, want)
		}
	}
}
