package static

import (
	"fmt"
	"html"
	"io/fs"
	"path"
	"strings"
	"unicode"

	"github.com/tinehttp/tine"
)

// maxListings bounds those that are made at one time, since each holds a whole directory.
const maxListings = 4

const listingHead = `<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>%[1]s</title>
<h1>%[1]s</h1>
<ul>
`

// list answers with a page that links to each entry of dir that would be served.
func (s *Site) list(ctx *tine.RequestCtx, dir string) error {
	s.listings.Enter()
	defer s.listings.Leave()
	entries, err := fs.ReadDir(s.fsys, dir)
	if err != nil {
		return err
	}
	page := fmt.Appendf(nil, listingHead, asText(string(ctx.Path())))
	base := "" // links resolve against the path up to its last slash
	if requested := string(ctx.Path()); !strings.HasSuffix(requested, "/") {
		base = linkTo(path.Base(requested)) + "/"
	}
	if dir != "." {
		page = appendLink(page, base, "..", "/")
	}
	for _, entry := range entries {
		if s.hides(entry.Name(), dir == ".") {
			continue
		}
		switch kind := s.kindOf(dir, entry); {
		case kind.IsDir():
			page = appendLink(page, base, entry.Name(), "/")
		case kind.IsRegular():
			page = appendLink(page, base, entry.Name(), "")
		}
	}
	ctx.SetContentType("text/html; charset=utf-8")
	ctx.SetBody(append(page, "</ul>\n"...))
	return nil
}

// kindOf looks through a symbolic link, if that can be followed.
func (s *Site) kindOf(dir string, entry fs.DirEntry) fs.FileMode {
	if entry.Type() == fs.ModeSymlink {
		if info, err := fs.Stat(s.fsys, path.Join(dir, entry.Name())); err == nil {
			return info.Mode()
		}
	}
	return entry.Type()
}

func appendLink(page []byte, base, name, slash string) []byte {
	return fmt.Appendf(page, "<li><a href=\"%s\">%s</a>\n", html.EscapeString(base+linkTo(name)+slash), asText(name+slash))
}

// asText escapes a name for HTML. It replaces what is not UTF-8, and the characters
// that would hide or reorder a part of the name.
func asText(name string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, name))
}
