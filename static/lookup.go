package static

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/codec"
	"github.com/tinehttp/tine/internal/files"
)

// An entry is what a name led to. Its files are closed, and only outdated changes.
type entry struct {
	name     string
	isDir    bool
	file     *files.File // a directory's index file, or nil if it is to be listed
	siblings []*files.File
	codings  []codec.Coding // of the siblings
	began    time.Time      // when the lookup did
	outdated atomic.Bool    // it is to be looked up again before its time
}

// siblingKinds are in the order of their usual sizes.
var siblingKinds = [...]struct {
	suffix string
	coding codec.Coding
}{{".br", codec.Brotli}, {".zst", codec.Zstd}, {".gz", codec.Gzip}}

// find returns the entry of a name, with or without slashes at its ends.
func (s *Site) find(name []byte) (*entry, error) {
	name = bytes.Trim(name, "/")
	if e := s.cache.get(name); e != nil {
		return e, nil
	}
	key := string(name)
	cleaned, ok := s.clean(key)
	if !ok {
		return nil, fs.ErrNotExist
	}
	return s.cache.fill(key, func() (*entry, error) {
		s.diskCalls.Acquire()
		defer s.diskCalls.Release()
		return s.lookUp(cleaned)
	})
}

// clean returns the name for the file system, unless it is one that is never served.
func (s *Site) clean(name string) (_ string, ok bool) {
	name = strings.Trim(name, "/")
	atTop := true
	for segment := range strings.SplitSeq(name, "/") {
		if segment != "." && s.hides(segment, atTop) {
			return "", false
		}
		atTop = atTop && segment == "."
	}
	return path.Clean(name), true
}

// windowsAlias matches what Windows would take for a separator, a stream, a pattern
// or the short name of another file, which may be a dotfile.
var windowsAlias = regexp.MustCompile(`[\\:*?"<>|\x00-\x1f]|^[^.]{1,6}~[0-9]+(\.[^.]{0,3})?[. ]*$`)

// hides reports whether one segment of a path is out of reach.
func (s *Site) hides(segment string, atTop bool) bool {
	if segment == ".." || strings.Contains(segment, "\x00") || (runtime.GOOS == "windows" && windowsAlias.MatchString(segment)) {
		return true
	}
	isPublic := atTop && segment == ".well-known" // RFC 8615
	return strings.HasPrefix(segment, ".") && !s.config.Dotfiles && !isPublic
}

func (s *Site) lookUp(name string) (*entry, error) {
	e := &entry{name: name, began: time.Now()}
	info, err := fs.Stat(s.fsys, name)
	switch {
	case err != nil:
	case info.IsDir():
		e.isDir = true
		e.file, err = s.openIndex(name)
		if files.IsMissing(err) && s.config.Listing {
			return e, nil
		}
	case info.Mode().IsRegular():
		e.file, err = files.OpenRegular(s.fsys, name)
	default:
		err = files.ErrNotRegular
	}
	if err != nil {
		return nil, err
	}
	e.file.Close()
	if s.config.Precompressed {
		s.addSiblings(e)
	}
	return e, nil
}

func (s *Site) openIndex(dir string) (*files.File, error) {
	for _, index := range s.config.Index {
		if file, err := files.Open(s.fsys, path.Join(dir, index)); !files.IsMissing(err) {
			return file, err
		}
	}
	return nil, fs.ErrNotExist
}

// addSiblings passes over those that it cannot read, since the original will do.
func (s *Site) addSiblings(e *entry) {
	for _, kind := range siblingKinds {
		sibling, err := files.Open(s.fsys, e.file.Name()+kind.suffix)
		if err != nil {
			continue
		}
		sibling.MarkAsEncodingOf(e.file, kind.coding)
		if !sibling.WindowTooLarge() && !sibling.IsStale(e.file) {
			e.siblings = append(e.siblings, sibling)
			e.codings = append(e.codings, kind.coding)
		}
		sibling.Close()
	}
}
