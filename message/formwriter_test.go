package message

import (
	"bytes"
	"errors"
	"io"
	"mime/multipart"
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
		guard, bytewise := guardPart(io.Discard, "edge"), error(nil)
		for i := 0; i < len(value) && bytewise == nil; i++ {
			_, bytewise = guard.Write([]byte{value[i]})
		}
		if !errors.Is(bytewise, want) {
			t.Errorf("%q, a byte at a time: got %v, want %v", value, bytewise, want)
		}
	}
}
