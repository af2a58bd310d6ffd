package fasthttp

import (
	"bytes"
	"cmp"

	"github.com/tinehttp/tine/static"
)

// siblingSuffixes returns, by coding, the suffixes of files that the program has compressed
// itself. Files with other suffixes are left over from fasthttp, and nothing renews them.
func siblingSuffixes(f *FS) map[string]string {
	suffixes := map[string]string{}
	for coding, usual := range map[string]string{"gzip": ".gz", "br": ".br", "zstd": ".zst"} {
		suffix := f.CompressedFileSuffixes[coding]
		if coding == "gzip" {
			suffix = cmp.Or(suffix, f.CompressedFileSuffix)
		}
		if suffix == usual {
			suffixes[coding] = suffix
		}
	}
	return suffixes
}

// A sibling is where a compressed copy may lie beside the named file.
type sibling struct {
	site           *static.Site
	name           []byte
	coding, suffix string // an empty suffix means that there is none
}

// read returns the copy if it exists and is no older than the file that original describes.
func (s sibling) read(original *ResponseHeader) (_ compressedCopy, ok bool) {
	name := []byte(string(bytes.TrimRight(s.name, "/")) + s.suffix)
	if s.suffix == "" || s.site.KindOf(s.name) != static.File || s.site.KindOf(name) != static.File {
		return compressedCopy{}, false
	}
	var trial RequestCtx
	resp := &trial.Response
	defer resp.Reset()
	s.site.ServeName(&trial, name)
	// Files that have no time, as in an embed.FS, count as equally old.
	copied, _ := ParseHTTPDate(resp.Header.Peek(HeaderLastModified))
	changed, _ := ParseHTTPDate(original.Peek(HeaderLastModified))
	if resp.StatusCode() != StatusOK || resp.Header.ContentLength() > maxCopiedFile || copied.Before(changed) {
		return compressedCopy{}, false
	}
	var content bytes.Buffer
	if err := resp.BodyWriteTo(&content); err != nil {
		return compressedCopy{}, false
	}
	return compressedCopy{coding: s.coding, body: content.Bytes()}, true
}
