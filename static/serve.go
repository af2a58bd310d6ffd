package static

import (
	"bytes"
	"io/fs"
	"net/url"
	"path"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/codec"
	"github.com/tinehttp/tine/internal/files"
	"github.com/tinehttp/tine/internal/msgops"
)

// Serve is the tine.RequestHandler that answers with the file that the path names.
func (s *Site) Serve(ctx *tine.RequestCtx) {
	ctx.SetStatusCode(tine.StatusOK) // it may be the NotFound of another Site
	name, ok := s.nameOf(ctx)
	if !ok {
		s.notFound(ctx)
		return
	}
	err := s.serveName(ctx, name)
	if err != nil && files.IsMissing(err) && s.fallsBack(ctx, name) {
		err = s.sendNamed(ctx, []byte(s.config.Fallback))
		if err == nil {
			// The page names the assets of one release, so it must not outlive that.
			ctx.Response.Header.Set(tine.HeaderCacheControl, "no-cache")
		}
	}
	switch {
	case err == nil:
	case files.IsMissing(err):
		s.notFound(ctx)
	default:
		fail(ctx, err)
	}
}

// ServeFile answers a request of any method with the named file, or the index file
// of the named directory. The name is literal, is confined as a path is, and may come
// from a client. A Content-Type, an ETag and a status that were set before are kept.
// A missing file is a plain 404, so that Config.NotFound can call this.
func (s *Site) ServeFile(ctx *tine.RequestCtx, name string) {
	if err := s.sendNamed(ctx, []byte(name)); err != nil {
		fail(ctx, err)
	}
}

// Kind is what a name leads to.
type Kind int

// The kinds of names.
const (
	Missing   Kind = iota // nothing that may be served
	File                  // or something for which ServeFile reports an error
	Indexed               // a directory with an index file
	Directory             // one without, which is Missing unless Config.Listing is set
)

// KindOf looks a name up as ServeFile does, for a handler with its own redirects and refusals.
func (s *Site) KindOf(name []byte) Kind {
	switch e, err := s.find(name); {
	case err != nil && files.IsMissing(err):
		return Missing
	case err != nil || !e.isDir:
		return File
	case e.file != nil:
		return Indexed
	}
	return Directory
}

// ServeName is ServeFile for a name in bytes, and also lists a Directory.
func (s *Site) ServeName(ctx *tine.RequestCtx, name []byte) {
	e, err := s.find(name)
	if err == nil && e.file == nil {
		err = s.list(ctx, e.name)
	} else if err == nil {
		err = s.send(ctx, e)
	}
	if err != nil {
		fail(ctx, err)
	}
}

// nameOf returns the part of the path that follows the prefix.
func (s *Site) nameOf(ctx *tine.RequestCtx) (name []byte, ok bool) {
	if s.config.Rewrite != nil {
		name = s.config.Rewrite(ctx)
	} else {
		name = ctx.Path()
	}
	if n := len(s.config.Prefix); n > 0 {
		if len(name) < n || string(name[:n]) != s.config.Prefix || (len(name) > n && name[n] != '/') {
			return nil, false
		}
		return name[n:], true
	}
	return name, true
}

func (s *Site) serveName(ctx *tine.RequestCtx, name []byte) error {
	e, err := s.find(name)
	if err != nil {
		return err
	}
	requested := name
	if e.isDir {
		requested = ctx.Path() // what the client resolves the page's links against
	}
	hasSlash := bytes.HasSuffix(requested, []byte{'/'})
	switch {
	case !e.isDir && hasSlash && s.config.Rewrite == nil:
		return fs.ErrNotExist
	case !isRead(ctx):
		files.Refuse(&ctx.Response, tine.StatusMethodNotAllowed)
		ctx.Response.Header.Set(tine.HeaderAllow, "GET, HEAD")
	case e.isDir && !hasSlash:
		redirectToDirectory(ctx)
	case e.file == nil:
		return s.list(ctx, e.name)
	default:
		return s.send(ctx, e)
	}
	return nil
}

func isRead(ctx *tine.RequestCtx) bool { return ctx.IsGet() || ctx.IsHead() }

func (s *Site) sendNamed(ctx *tine.RequestCtx, name []byte) error {
	e, err := s.find(name)
	switch {
	case err != nil:
		return err
	case e.file == nil:
		return fs.ErrNotExist
	}
	return s.send(ctx, e)
}

func (s *Site) send(ctx *tine.RequestCtx, e *entry) error {
	file := e.file
	h := &ctx.Response.Header
	if len(e.codings) > 0 {
		h.AddVary(tine.HeaderAcceptEncoding)
		if i := codec.Negotiate(msgops.RequestValues(&ctx.Request.Header, tine.HeaderAcceptEncoding), e.codings); i >= 0 {
			file = e.siblings[i]
		}
	}
	if !file.IsSmall() {
		opened, err := s.reopen(file, e)
		if err != nil {
			return err
		}
		file = &opened
	}
	if s.config.CacheControl != "" && h.StatusCode() == tine.StatusOK && h.Peek(tine.HeaderCacheControl) == nil {
		h.Set(tine.HeaderCacheControl, s.config.CacheControl)
	}
	return file.Send(&ctx.Request, &ctx.Response, !s.config.DisableRanges)
}

// reopen opens a large file of e. If that has gone, it looks for the original afresh: only
// a sibling may be missing, or the whole directory may have been replaced.
func (s *Site) reopen(file *files.File, e *entry) (files.File, error) {
	s.diskCalls.Acquire()
	defer s.diskCalls.Release()
	opened, err := file.Reopen(s.fsys)
	if err != nil {
		original, err := files.Open(s.fsys, e.file.Name())
		if err != nil {
			return files.File{}, err
		}
		opened = *original
	}
	if opened.Outdates(file) {
		e.outdated.Store(true)
	}
	return opened, nil
}

// redirectToDirectory adds a slash. The location is relative, so that it holds behind
// a proxy that strips a prefix, and can never name another host.
func redirectToDirectory(ctx *tine.RequestCtx) {
	segment := path.Base(string(ctx.URI().PathOriginal()))
	if decoded, err := url.PathUnescape(segment); err == nil {
		segment = decoded
	}
	location := linkTo(segment) + "/"
	if query := ctx.URI().QueryString(); len(query) > 0 {
		location += "?" + string(query)
	}
	ctx.Response.Header.Set(tine.HeaderLocation, location)
	ctx.SetStatusCode(tine.StatusMovedPermanently)
}

// linkTo returns a relative URL. Without the dot, a colon would end a scheme.
func linkTo(name string) string { return "./" + url.PathEscape(name) }

// fallsBack tells a route of an app from a missing asset, which must stay a 404.
func (s *Site) fallsBack(ctx *tine.RequestCtx, name []byte) bool {
	if s.config.Fallback == "" || !isRead(ctx) {
		return false
	}
	if _, ok := s.clean(string(name)); !ok {
		return false
	}
	if path.Ext(string(name)) == "" {
		return true
	}
	ctx.Response.Header.AddVary(tine.HeaderAccept)
	return codec.Names(msgops.RequestValues(&ctx.Request.Header, tine.HeaderAccept), "text/html")
}

func (s *Site) notFound(ctx *tine.RequestCtx) {
	if s.config.NotFound == nil {
		files.Refuse(&ctx.Response, tine.StatusNotFound)
		return
	}
	ctx.SetStatusCode(tine.StatusNotFound)
	s.config.NotFound(ctx)
}

func fail(ctx *tine.RequestCtx, err error) {
	if files.Fail(&ctx.Response, err) {
		ctx.Logger().Printf("static: %v", err)
	}
}
