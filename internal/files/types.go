package files

import (
	"bytes"
	"mime"
	"path"
	"strings"
	"unicode/utf8"
)

const plainText = "text/plain; charset=utf-8"

// webTypes are those that package mime knows only from a system's tables, which
// a container lacks.
var webTypes = map[string]string{
	".m3u8":        "application/vnd.apple.mpegurl",
	".map":         "application/json",
	".md":          "text/markdown; charset=utf-8",
	".otf":         "font/otf",
	".ttf":         "font/ttf",
	".webm":        "video/webm",
	".webmanifest": "application/manifest+json",
	".woff":        "font/woff",
	".woff2":       "font/woff2",
}

// contentType goes by the extension. The content, nil for a large file, can at most
// make it plain text: a guess of HTML would run an upload's scripts.
func contentType(name string, content []byte) string {
	extension := strings.ToLower(path.Ext(name))
	if known, ok := webTypes[extension]; ok {
		return known
	}
	if known := mime.TypeByExtension(extension); known != "" {
		return known
	}
	if content != nil && bytes.IndexByte(content, 0) < 0 && utf8.Valid(content) {
		return plainText
	}
	return "application/octet-stream"
}
