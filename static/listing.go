package static

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/files"
)

const (
	// maxListings bounds those that are made at one time, since each holds a whole directory.
	maxListings = 4

	// maxUnsent bounds the pages of over maxSmallPage that wait for their clients. The
	// last one may go past it, so that a directory of any size can be listed.
	maxUnsent    = 32 << 20
	maxSmallPage = 64 << 10
)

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
	s.listings.Acquire()
	defer s.listings.Release()
	entries, err := fs.ReadDir(s.fsys, dir)
	if err != nil || !files.CheckConditions(&ctx.Request, &ctx.Response) {
		return err
	}
	var names []string
	if dir != "." {
		names = append(names, "../")
	}
	for _, entry := range entries {
		if s.hides(entry.Name(), dir == ".") {
			continue
		}
		switch kind := s.kindOf(dir, entry); {
		case kind.IsDir():
			names = append(names, entry.Name()+"/")
		case kind.IsRegular():
			names = append(names, entry.Name())
		}
	}
	ctx.SetContentType("text/html; charset=utf-8")
	if s.config.ListingPage != nil {
		s.config.ListingPage(ctx, names)
	} else {
		writeListing(ctx, names)
	}
	s.holdPage(&ctx.Response)
	return nil
}

// holdPage counts a large page until it has been sent, or refuses it if too many wait.
func (s *Site) holdPage(resp *tine.Response) {
	if resp.IsBodyStream() || len(resp.Body()) <= maxSmallPage {
		return
	}
	content := resp.SwapBody(nil)
	page := &unsentPage{Reader: bytes.NewReader(content), size: int64(cap(content)), unsent: &s.unsent}
	if s.unsent.Add(page.size)-page.size >= maxUnsent {
		page.Close()
		files.Refuse(resp, tine.StatusServiceUnavailable)
		resp.Header.Set(tine.HeaderRetryAfter, "1")
		return
	}
	resp.SetBodyStream(page, len(content))
}

// An unsentPage counts towards its site's total until it is closed.
type unsentPage struct {
	io.Reader
	size   int64
	unsent *atomic.Int64
}

func (p *unsentPage) Close() error {
	p.unsent.Add(-p.size)
	p.size = 0
	return nil
}

func writeListing(ctx *tine.RequestCtx, names []string) {
	requested := string(ctx.Path())
	base := ""
	if !strings.HasSuffix(requested, "/") { // links resolve against the path up to its last slash
		base = linkTo(path.Base(requested)) + "/"
	}
	page := fmt.Appendf(nil, listingHead, asText(requested))
	for _, name := range names {
		bare := strings.TrimSuffix(name, "/")
		page = fmt.Appendf(page, "<li><a href=\"%s\">%s</a>\n", html.EscapeString(base+linkTo(bare)+name[len(bare):]), asText(name))
	}
	ctx.SetBody(append(page, "</ul>\n"...))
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
