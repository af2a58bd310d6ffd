package site

import "strings"

// AcceptText is the Accept header of a plain client.
const AcceptText = "Accept: text/plain,text/html;q=0.9,application/xhtml+xml;q=0.9,application/xml;q=0.8,*/*;q=0.7"

// BrowserHeaders is what a browser sends when it follows a link.
var BrowserHeaders = []string{
	"Host: localhost",
	"Connection: keep-alive",
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8",
	"Accept-Encoding: gzip, deflate, br, zstd",
	"Accept-Language: en-GB,en;q=0.9",
	"Referer: http://localhost/account/orders?page=1",
	"Cookie: theme=dark; session=5f2b8c1e9a7d4036b1c8e4f7a2d90b63; consent=necessary%2Canalytics; visitor=1.2.1184027753.1767225600",
	"Sec-Fetch-Dest: document",
	"Sec-Fetch-Mode: navigate",
	"Sec-Fetch-Site: same-origin",
	"Upgrade-Insecure-Requests: 1",
}

// A Field is a header's name and value.
type Field struct{ Name, Value string }

// PageFields is what PathFields sets, as a page behind the usual middleware would.
var PageFields = []Field{
	{"Cache-Control", "private, max-age=0, must-revalidate"},
	{"Content-Language", "en-GB"},
	{"Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"},
	{"ETag", `"7c1f9b2e5d8a4360"`},
	{"Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT"},
	{"Referrer-Policy", "strict-origin-when-cross-origin"},
	{"Strict-Transport-Security", "max-age=63072000; includeSubDomains"},
	{"Vary", "Origin"},
	{"X-Content-Type-Options", "nosniff"},
	{"X-Frame-Options", "DENY"},
	{"X-RateLimit-Remaining", "4987"},
	{"X-Request-ID", "0b6f3c52-91de-4a7b-8c24-e5d1a7f09b38"},
}

// HTTP2Fields returns header lines as HTTP/2 sends them: with names in lower case, and without Host and Connection.
func HTTP2Fields(lines []string) []Field {
	var fields []Field
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		name = strings.ToLower(name)
		if name != "host" && name != "connection" {
			fields = append(fields, Field{name, value})
		}
	}
	return fields
}
