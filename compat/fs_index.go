package fasthttp

import (
	"fmt"
	"html"
	"net/url"
	"path"
	"strings"
)

// writeIndexPage lists a directory with absolute links, which hold with or without a
// final slash in the request, and with the classes that style sheets and scripts expect.
func writeIndexPage(ctx *RequestCtx, names []string) {
	dir := string(ctx.Path())
	page := fmt.Appendf(nil, "<!doctype html>\n<meta charset=\"utf-8\">\n<title>%[1]s</title>\n<h1>%[1]s</h1>\n<ul>\n", html.EscapeString(dir))
	for _, name := range names {
		link := path.Join("/", dir, name)
		class := "file"
		label, isDir := strings.CutSuffix(name, "/")
		if isDir {
			link = strings.TrimSuffix(link, "/") + "/"
			class = "dir"
		}
		link = (&url.URL{Path: link}).EscapedPath()
		page = fmt.Appendf(page, "<li><a href=\"%s\" class=\"%s\">%s</a>\n", html.EscapeString(link), class, html.EscapeString(label))
	}
	ctx.SetBody(append(page, "</ul>\n"...))
}
