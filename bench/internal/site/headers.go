package site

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
