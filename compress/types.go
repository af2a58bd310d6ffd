package compress

import "bytes"

// Compressible reports whether a Content-Type is text, or one of the binary formats
// that have no compression of their own. An unknown type is not.
func Compressible(contentType []byte) bool {
	mediaType, _, _ := bytes.Cut(contentType, []byte{';'})
	var room [96]byte
	lower := append(room[:0], bytes.TrimSpace(mediaType)...)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c | 0x20
		}
	}
	if bytes.HasPrefix(lower, []byte("text/")) {
		return true
	}
	if plus := bytes.LastIndexByte(lower, '+'); plus >= 0 {
		suffix := string(lower[plus+1:])
		return suffix == "json" || suffix == "xml" || suffix == "yaml" || suffix == "json-seq"
	}
	switch string(lower) {
	case "application/json", "application/x-ndjson", "application/jsonl", "application/json-seq",
		"application/javascript", "application/x-javascript", "application/ecmascript", "application/wasm",
		"application/xml", "application/yaml", "application/x-yaml", "application/toml", "application/graphql",
		"application/x-www-form-urlencoded", "application/rtf", "application/sql", "application/openmetrics-text",
		"application/vnd.apple.mpegurl", "application/vnd.ms-fontobject", "font/ttf", "font/otf",
		"image/bmp", "image/x-icon", "image/vnd.microsoft.icon":
		return true
	}
	return false
}
