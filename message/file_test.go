package message_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/message"
)

func TestSendFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := os.WriteFile(path, []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	var resp message.Response
	if err := resp.SendFile(path); err != nil {
		t.Fatal(err)
	}
	if resp.SendFile(dir) == nil || resp.SendFile(path+"x") == nil {
		t.Error("no error for what is not a file")
	}
	if resp.Header.ContentLength() != 7 || resp.Header.Peek("Last-Modified") == nil || string(resp.Body()) != "content" {
		t.Errorf("the response is %q", &resp)
	}

	for name, read := range map[string]func(io.Writer) error{
		"Body":        func(w io.Writer) error { _, err := w.Write(resp.Body()); return err },
		"BodyWriteTo": resp.BodyWriteTo,
		"Write": func(w io.Writer) error {
			buffered := bufio.NewWriter(w)
			defer buffered.Flush()
			return resp.Write(buffered)
		},
	} {
		if err := resp.SendFile(path); err != nil {
			t.Fatal(err)
		}
		resp.SetBodyStream(resp.BodyStream(), 4)
		var got strings.Builder
		if err := read(&got); err != nil || !strings.HasSuffix(got.String(), "cont") {
			t.Errorf("%s of a part of a file: %q, %v", name, &got, err)
		}
	}
}

// RFC 9110 8.8.2.1.
func TestSendFileIsNotModifiedInTheFuture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	later := time.Now().Add(time.Hour)
	var resp message.Response
	defer resp.Reset()
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, later, later), resp.SendFile(path)); err != nil {
		t.Fatal(err)
	}
	if date, err := message.ParseHTTPDate(resp.Header.Peek("Last-Modified")); err != nil || date.After(time.Now()) {
		t.Errorf("last modified at %v, %v", date, err)
	}
}
