//go:build unix

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/example/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestUploads(t *testing.T) {
	dir := t.TempDir()
	p := exampletest.Start(t, "-dir", dir, "-max", "6000000")
	p.Do(http.MethodGet, "/", nil).Expect(200, "<form")

	large := bytes.Repeat([]byte("large"), 1<<20) // more than the server would buffer
	sum := fmt.Sprintf("%x", sha256.Sum256(large))
	p.Do(http.MethodPut, "/files", bytes.NewReader(large)).Expect(201, sum)
	if stored, err := os.ReadFile(filepath.Join(dir, sum)); !bytes.Equal(stored, large) {
		t.Errorf("stored %d bytes, %v", len(stored), err)
	}

	var body strings.Builder
	form := multipart.NewWriter(&body)
	_ = form.WriteField("comment", "not a file")
	file, _ := form.CreateFormFile("file", "../a.txt")
	fmt.Fprint(file, "small")
	cut := body.String()
	form.Close()
	post := func(body string) exampletest.Reply {
		return p.Do(http.MethodPost, "/files", strings.NewReader(body), "Content-Type", form.FormDataContentType())
	}
	post(body.String()).Expect(201, `[{"name":"a.txt","size":5,`)
	post(cut).Expect(400, "unexpected EOF")

	p.Do(http.MethodPut, "/files", io.MultiReader(bytes.NewReader(large), bytes.NewReader(large))).Expect(413, "")
	if files, err := os.ReadDir(dir); len(files) != 2 {
		t.Errorf("the directory holds %v, %v", files, err)
	}
}
