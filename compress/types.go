package compress

import "bytes"

// Compressible reports whether a Content-Type is text, or one of the binary formats
// that have no compression of their own. An unknown type is not.
func Compressible(contentType []byte) bool {
	mediaType := contentType
	if end := bytes.IndexByte(contentType, ';'); end >= 0 {
		mediaType = contentType[:end]
	}
	if isCompressible(mediaType) { // nearly every type is written in this form
		return true
	}
	var room [96]byte
	lower := append(room[:0], bytes.TrimSpace(mediaType)...)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c | 0x20
		}
	}
	return string(lower) != string(mediaType) && isCompressible(lower)
}

// isCompressible takes a type in lower case, without parameters or spaces.
func isCompressible(mediaType []byte) bool {
	switch string(mediaType) {
	case "application/json", "application/x-ndjson", "application/jsonl", "application/json-seq",
		"application/javascript", "application/x-javascript", "application/ecmascript", "application/wasm",
		"application/xml", "application/yaml", "application/x-yaml", "application/toml", "application/graphql",
		"application/x-www-form-urlencoded", "application/rtf", "application/sql", "application/openmetrics-text",
		"application/vnd.apple.mpegurl", "application/vnd.ms-fontobject", "font/ttf", "font/otf",
		"image/bmp", "image/x-icon", "image/vnd.microsoft.icon":
		return true
	}
	if bytes.HasPrefix(mediaType, []byte("text/")) {
		return true
	}
	plus := bytes.LastIndexByte(mediaType, '+')
	if plus < 0 {
		return false
	}
	suffix := string(mediaType[plus+1:])
	return suffix == "json" || suffix == "xml" || suffix == "yaml" || suffix == "json-seq"
}
