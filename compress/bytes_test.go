package compress_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
)

func TestEncodeAndDecode(t *testing.T) {
	content := bytes.Repeat([]byte("tine "), 1000)
	for _, coding := range []compress.Coding{compress.Gzip(6), compress.Deflate(1), compress.Brotli(4), compress.Zstd(3)} {
		var encoded bytes.Buffer
		if err := coding.Encode(&encoded, content); err != nil || encoded.Len() > 200 {
			t.Fatalf("%v: %d bytes, %v", coding, encoded.Len(), err)
		}
		if got, err := coding.Decode(encoded.Bytes(), len(content)); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%v: decoded %d bytes, %v", coding, len(got), err)
		}
		if _, err := coding.Decode(encoded.Bytes(), len(content)-1); !errors.Is(err, tine.ErrBodyTooLarge) {
			t.Errorf("%v: past the limit: %v", coding, err)
		}
	}
}
