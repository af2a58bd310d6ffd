package message

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const formType = "Content-Type: multipart/form-data; boundary=b"

func formWith(file string) string {
	return "--b\r\nContent-Disposition: form-data; name=q\r\n\r\none\r\ntwo\r\n" +
		"--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\n\r\n" + file + "\r\n--b--\r\n"
}

// watchTempFiles returns a function that counts the temporary files made from now on.
func watchTempFiles(t *testing.T) func() int {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	return func() int {
		entries, err := os.ReadDir(dir)
		must(t, err)
		return len(entries)
	}
}

func TestMultipartFormBoundary(t *testing.T) {
	for contentType, boundary := range map[string]string{
		"multipart/form-data; boundary=b":                       "b",
		`Multipart/Form-Data ;charset=utf-8;  BOUNDARY = "a;B"`: "a;B",
		`multipart/form-data; x="; boundary=no"; y; boundary=b`: "b",
		"multipart/form-data; xboundary=b":                      "",
		"multipart/form-datax; boundary=b":                      "",
	} {
		var h RequestHeader
		h.SetContentType(contentType)
		wantText(t, contentType, h.MultipartFormBoundary(), boundary)
		h.SetMultipartFormBoundary(boundary)
		wantText(t, "after setting it", h.MultipartFormBoundary(), boundary)
	}
}

func TestFormValue(t *testing.T) {
	for _, test := range []struct{ target, field, body, value string }{
		{"/?q=query", "Content-Type: application/x-www-form-urlencoded", "q=body", "query"},
		{"/?q=", "Content-Type: Application/X-WWW-Form-URLEncoded ; charset=UTF-8", "x=1&q=caf%C3%A9+au", "café au"},
		{"/", "Content-Type: text/plain", "q=body", ""},
		{"/", formType, formWith("x"), "one\r\ntwo"},
		{"/", formType, strings.TrimSuffix(formWith("x"), "--b--\r\n"), ""},
	} {
		req := received(t, test.target, test.field)
		req.FormValue("q") // what was parsed from an earlier body must not stick
		req.SetBodyRaw([]byte(test.body))
		wantText(t, test.field, req.FormValue("q"), test.value)
		wantText(t, "body afterwards", req.Body(), test.body)
		req.Reset()
		wantText(t, "after Reset", req.FormValue("q"), "")
	}
	_, err := received(t, "/").MultipartForm()
	wantErr(t, "no form", err, ErrNoMultipartForm)
}

func TestNoTemporaryFileOutlivesItsRequest(t *testing.T) {
	content := strings.Repeat("0123456789", maxFormMemory/10+1)
	destinations := []string{t.TempDir()}
	if other, err := os.MkdirTemp("/dev/shm", "tine"); err == nil { //nolint:usetesting,nolintlint // another file system, where there is one
		defer os.RemoveAll(other)
		destinations = append(destinations, other)
	}
	tempFiles := watchTempFiles(t)
	for _, end := range []func(*Request){(*Request).Reset, (*Request).RemoveMultipartFormFiles, releaseResources} {
		req := received(t, "/", formType)
		req.SetBodyStream(streamOf(formWith(content)), -1)
		form, err := req.MultipartForm()
		must(t, err)
		want(t, "files on disk", tempFiles(), 1)
		for _, dir := range destinations {
			must(t, SaveMultipartFile(form.File["file"][0], filepath.Join(dir, "saved")))
			saved, err := os.ReadFile(filepath.Join(dir, "saved"))
			must(t, err)
			want(t, "saved whole", string(saved) == content, true)
		}
		req.SetBodyString("replaced")
		end(req)
		want(t, "files left", tempFiles(), 0)
	}

	req := received(t, "/", formType)
	req.SetBodyStream(streamOf(formWith(content)+strings.Repeat("epilogue", 1<<10)), -1)
	_, err := req.MultipartFormWithLimit(len(formWith(content)) + 6<<10)
	wantErr(t, "over the limit", err, ErrBodyTooLarge)
	want(t, "files left after an error", tempFiles(), 0)

	req.SetBodyString(formWith(content))
	_, err = req.MultipartFormWithLimit(len(content))
	wantErr(t, "buffered and over the limit", err, ErrBodyTooLarge)
	_, err = req.MultipartForm()
	must(t, err)
	want(t, "files of a buffered body", tempFiles(), 0)
}

func TestStreamedFormCanBeSentOn(t *testing.T) {
	req := received(t, "/", formType)
	req.SetBodyStream(streamOf(formWith("content")), -1)
	wantText(t, "field", req.FormValue("q"), "one\r\ntwo")
	var copied, back Request
	req.CopyTo(&copied)
	must(t, back.Read(reader(copied.String())))
	form, err := back.MultipartForm()
	must(t, err)
	file, err := form.File["file"][0].Open()
	must(t, err)
	content, err := io.ReadAll(file)
	must(t, err)
	wantText(t, "parts", form.Value["q"][0]+"|"+string(content), "one\r\ntwo|content")
}
