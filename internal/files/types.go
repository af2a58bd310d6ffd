package files

import (
	"bytes"
	"mime"
	"path"
	"strings"
	"unicode/utf8"
)

const plainText = "text/plain; charset=utf-8"

// webTypes outrank package mime, which follows the machine's tables. Those are missing
// in a container, and elsewhere may make a translation of .ts or plain text of .js.
var webTypes = map[string]string{
	".3gp":         "video/3gpp",
	".7z":          "application/x-7z-compressed",
	".aac":         "audio/aac",
	".apk":         "application/vnd.android.package-archive",
	".apng":        "image/apng",
	".atom":        "application/atom+xml",
	".avi":         "video/x-msvideo",
	".avif":        "image/avif",
	".bin":         "application/octet-stream",
	".bmp":         "image/bmp",
	".bz2":         "application/x-bzip2",
	".cjs":         "text/javascript; charset=utf-8",
	".css":         "text/css; charset=utf-8",
	".csv":         "text/csv; charset=utf-8",
	".doc":         "application/msword",
	".docx":        "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
	".eot":         "application/vnd.ms-fontobject",
	".epub":        "application/epub+zip",
	".flac":        "audio/flac",
	".geojson":     "application/geo+json",
	".gif":         "image/gif",
	".glb":         "model/gltf-binary",
	".gltf":        "model/gltf+json",
	".gz":          "application/gzip",
	".heic":        "image/heic",
	".heif":        "image/heif",
	".htm":         "text/html; charset=utf-8",
	".html":        "text/html; charset=utf-8",
	".ico":         "image/vnd.microsoft.icon",
	".ics":         "text/calendar; charset=utf-8",
	".jfif":        "image/jpeg",
	".jpeg":        "image/jpeg",
	".jpg":         "image/jpeg",
	".js":          "text/javascript; charset=utf-8",
	".json":        "application/json",
	".jsonld":      "application/ld+json",
	".jxl":         "image/jxl",
	".ktx2":        "image/ktx2",
	".m2ts":        "video/mp2t",
	".m3u":         "audio/x-mpegurl",
	".m3u8":        "application/vnd.apple.mpegurl",
	".m4a":         "audio/mp4",
	".m4s":         "video/iso.segment",
	".m4v":         "video/mp4",
	".map":         "application/json",
	".markdown":    "text/markdown; charset=utf-8",
	".md":          "text/markdown; charset=utf-8",
	".mid":         "audio/midi",
	".midi":        "audio/midi",
	".mjs":         "text/javascript; charset=utf-8",
	".mkv":         "video/x-matroska",
	".mov":         "video/quicktime",
	".mp3":         "audio/mpeg",
	".mp4":         "video/mp4",
	".mpd":         "application/dash+xml",
	".mpeg":        "video/mpeg",
	".mpg":         "video/mpeg",
	".oga":         "audio/ogg",
	".ogg":         "audio/ogg",
	".ogv":         "video/ogg",
	".opus":        "audio/ogg",
	".otf":         "font/otf",
	".pdf":         "application/pdf",
	".png":         "image/png",
	".ppt":         "application/vnd.ms-powerpoint",
	".pptx":        "application/vnd.openxmlformats-officedocument.presentationml.presentation",
	".rdf":         "application/rdf+xml",
	".rss":         "application/rss+xml",
	".rtf":         "application/rtf",
	".shtml":       "text/html; charset=utf-8",
	".srt":         "application/x-subrip",
	".svg":         "image/svg+xml",
	".tar":         "application/x-tar",
	".text":        "text/plain; charset=utf-8",
	".tgz":         "application/gzip",
	".tif":         "image/tiff",
	".tiff":        "image/tiff",
	".toml":        "application/toml",
	".ts":          "video/mp2t",
	".tsv":         "text/tab-separated-values; charset=utf-8",
	".ttc":         "font/collection",
	".ttf":         "font/ttf",
	".txt":         "text/plain; charset=utf-8",
	".usdz":        "model/vnd.usdz+zip",
	".vcf":         "text/vcard; charset=utf-8",
	".vtt":         "text/vtt; charset=utf-8",
	".wasm":        "application/wasm",
	".wav":         "audio/wav",
	".weba":        "audio/webm",
	".webm":        "video/webm",
	".webmanifest": "application/manifest+json",
	".webp":        "image/webp",
	".woff":        "font/woff",
	".woff2":       "font/woff2",
	".xht":         "application/xhtml+xml",
	".xhtml":       "application/xhtml+xml",
	".xls":         "application/vnd.ms-excel",
	".xlsx":        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
	".xml":         "text/xml; charset=utf-8",
	".xsl":         "text/xml; charset=utf-8",
	".xslt":        "application/xslt+xml",
	".xz":          "application/x-xz",
	".yaml":        "application/yaml",
	".yml":         "application/yaml",
	".zip":         "application/zip",
	".zst":         "application/zstd",
}

// TypeOf returns the content type for the extension of name, or "" for an unknown one.
func TypeOf(name string) string {
	extension := strings.ToLower(path.Ext(name))
	if known, ok := webTypes[extension]; ok {
		return known
	}
	return mime.TypeByExtension(extension)
}

// contentType goes by the extension. The content, nil for a large file, can at most
// make it plain text: a guess of HTML would run an upload's scripts.
func contentType(name string, content []byte) string {
	if known := TypeOf(name); known != "" {
		return known
	}
	if content != nil && bytes.IndexByte(content, 0) < 0 && utf8.Valid(content) {
		return plainText
	}
	return "application/octet-stream"
}
