package files

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"reflect"
	"time"

	"github.com/tinehttp/tine/internal/quirks"
	"github.com/tinehttp/tine/message"
)

// No validator rests on the modification time. An ETag comes from the content where that
// is affordable, so that machines agree on it, and otherwise from the stamp.

// The largest files that are read for their ETag.
const (
	// maxHashedOwn is for one whose time is the kernel's own. It was written in place,
	// and may be so again at any moment, as a log is.
	maxHashedOwn = 1 << 20
	// maxHashedOften is for one that shows no changes, and so is read again and again.
	maxHashedOften = 16 << 20
	// maxHashedOnce is for any other.
	maxHashedOnce = 64 << 20
)

// recheckAfter is how long a checksum holds if a change might not show in the stamp.
const recheckAfter = time.Second

// A version tells the contents of a file apart, as far as that goes without reading it.
type version struct {
	stamp
	size, modified int64
	embedded       fs.FileInfo  // the file itself, if it is of an embed.FS
	wrapper        reflect.Type // of the handle, which may alter what it reads
}

func versionOf(handle fs.File, info fs.FileInfo) version {
	v := version{stamp: stampOf(handle, info), size: info.Size(), modified: info.ModTime().UnixNano(), wrapper: reflect.TypeOf(handle)}
	if t := reflect.TypeOf(info); t.Kind() == reflect.Pointer && t.Elem().PkgPath() == "embed" {
		v.embedded = info
	}
	return v
}

// hasIdentity reports whether anything tells the file from another.
func (v version) hasIdentity() bool { return v.inode != 0 || v.embedded != nil }

// maxHashed returns the size up to which the content gives the ETag.
func (v version) maxHashed() int64 {
	switch {
	case v.embedded != nil:
		return v.size
	case !v.hasTime():
		return maxHashedOften
	case v.changed == v.modified:
		return maxHashedOwn
	}
	return maxHashedOnce
}

// checksumLife returns how long a checksum that is taken now holds. One long write
// sets the time as it begins, so a file that has just changed is read once more.
func (v version) checksumLife() time.Duration {
	if v.embedded != nil || v.hasTime() && v.age() > recheckAfter {
		return forever
	}
	return recheckAfter
}

// A checksum is two CRCs: processors compute them at the speed of memory, and
// every worker and machine gets the same.
type checksum uint64

func (c *checksum) Write(p []byte) (int, error) {
	*c = c.with(p)
	return len(p), nil
}

func (c checksum) with(p []byte) checksum {
	high := crc32.Update(uint32(c>>32), crc32.MakeTable(crc32.Castagnoli), p)
	return checksum(high)<<32 | checksum(crc32.Update(uint32(c), crc32.IEEETable, p))
}

func makeETag(sum checksum, size int64) []byte { return fmt.Appendf(nil, `"%x-%x"`, uint64(sum), size) }

// A checksumResult is the outcome of reading a large file for its checksum.
type checksumResult struct {
	sum       checksum
	unchanged bool // the file stayed the same meanwhile
	err       error
}

var checksums memo[version, checksumResult]

// tagLarge gives a large file its ETag, if it can have one, and reports whether the
// file stayed the same meanwhile.
func (f *File) tagLarge(fsys fs.FS) (unchanged bool, err error) {
	v := f.version
	if v.hasTime() {
		time.Sleep(clockTick - v.age()) // until another change would get another time
	}
	header, isZipped := f.info.Sys().(*zip.FileHeader)
	switch {
	case isZipped && header.CRC32 != 0:
		f.etag = makeETag(checksum(header.CRC32), f.size)
	case f.size <= v.maxHashed():
		r := f.readOnce(fsys)
		if r.unchanged {
			f.setChecksum(r.sum)
		}
		return r.unchanged, r.err
	case v.hasTime(): // without the device, which differs among the clients of a file server
		numbers := binary.LittleEndian.AppendUint64(nil, v.inode)
		numbers = binary.LittleEndian.AppendUint64(numbers, uint64(v.changed))
		f.etag = makeETag(checksum(0).with(numbers), f.size)
	}
	return true, nil
}

func (f *File) setChecksum(sum checksum) {
	f.sum = sum
	f.hasSum = true
	f.etag = makeETag(sum, f.size)
}

// readOnce is read, unless this version has been read before.
func (f *File) readOnce(fsys fs.FS) checksumResult {
	if !f.version.hasIdentity() {
		return f.read(fsys)
	}
	return checksums.get(f.version, func() (checksumResult, time.Duration) {
		life := f.version.checksumLife()
		r := f.read(fsys)
		if !r.unchanged {
			life = 0
		}
		return r, life
	})
}

func (f *File) read(fsys fs.FS) (r checksumResult) {
	source := f.section(byteRange{0, f.size})
	if !f.canSeek() { // the handle is needed for the body
		second, err := fsys.Open(f.name)
		if err != nil {
			return checksumResult{err: err}
		}
		defer second.Close()
		source = io.LimitReader(second, f.size)
	}
	n, err := io.Copy(&r.sum, source)
	r.unchanged = err == nil && n == f.size && f.isUnchanged()
	r.err = err
	return r
}

func (f *File) isUnchanged() bool {
	handle := f.handle.(fs.File) // only OpenRegular reads a file
	info, err := handle.Stat()
	return err == nil && versionOf(handle, info) == f.version
}

// A fileAtPath is the key for what depends on both a file and the path to it.
type fileAtPath struct {
	stamp
	path string
}

var pathChanges memo[fileAtPath, int64]

// setDate gives an open file its Last-Modified: the second since which its name has led
// to this content. If the file was opened within that second, another version could get
// the same date, so none is sent (RFC 9110 8.8.2.2).
func (f *File) setDate(opened time.Time) {
	if quirks.Enabled && !f.info.ModTime().IsZero() { // programs on compat count on the modification time
		f.modified = time.Unix(f.info.ModTime().Unix(), 0)
		f.lastModified = message.AppendHTTPDate(nil, f.modified)
		return
	}
	if !f.version.hasTime() {
		return
	}
	present := opened.Add(-clockTick).Unix()
	second := f.version.time().Unix()
	if f.path != "" {
		second = pathChanges.get(fileAtPath{f.version.stamp, f.path}, func() (int64, time.Duration) {
			latest := max(second, lastPathChange(f.path))
			if latest >= present {
				return latest, 0
			}
			return latest, forever
		})
	}
	f.modified = time.Unix(second, 0)
	f.isNew = second >= present
	if !f.isNew {
		f.lastModified = message.AppendHTTPDate(nil, f.modified)
	}
}
