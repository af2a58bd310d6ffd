package files

import (
	"fmt"
	"io"
	"time"

	"github.com/tinehttp/tine/internal/codec"
)

// siblingSlack is how much older than its original a sibling may be. A copy writes
// the two in any order.
const siblingSlack = 2 * time.Second

// MarkAsEncodingOf makes a file that has just been opened the encoding of another.
func (f *File) MarkAsEncodingOf(original *File, coding codec.Coding) {
	f.contentType = original.contentType
	f.coding = coding
	if coding != "" && len(f.etag) > 0 { // NAME.gz is also served as itself
		f.etag = fmt.Appendf(f.etag[:len(f.etag)-1], `-%s"`, coding)
	}
}

// WindowTooLarge reports whether the coding of an open file needs more memory than
// clients grant. It reports false for one that cannot seek.
func (f *File) WindowTooLarge() bool {
	return f.canSeek() && f.coding.WindowTooLarge(f.section(byteRange{0, f.size}))
}

// IsStale reports whether an open file encodes an earlier version of its original. A build
// can give both one time, so unless the file system saw this one come second, it is
// decoded and compared.
func (f *File) IsStale(original *File) bool {
	if original.info.ModTime().Sub(f.info.ModTime()) > siblingSlack {
		return true
	}
	var lag time.Duration
	if original.version.hasTime() && f.version.hasTime() {
		lag = original.version.time().Sub(f.version.time())
	}
	if lag < 0 {
		return false
	}
	if result := f.compareOnce(original); result != unknown {
		return result == differs
	}
	return lag > siblingSlack
}

type comparison uint8

const (
	unknown comparison = iota
	agrees
	differs
)

// A pair is the ETags of an original and a sibling.
type pair struct{ original, sibling string }

var (
	comparisons memo[pair, comparison]
	// decoders bounds the comparisons under way, since each holds up to 16 MiB.
	decoders = make(Semaphore, 4)
)

func (f *File) compareOnce(original *File) comparison {
	if !original.hasSum || len(f.etag) == 0 || !f.canSeek() {
		return unknown
	}
	return comparisons.get(pair{string(original.etag), string(f.etag)}, func() (comparison, time.Duration) {
		result := f.compare(original)
		if result == unknown { // the disk may have failed
			return result, time.Minute
		}
		return result, forever
	})
}

func (f *File) compare(original *File) comparison {
	decoders.Acquire()
	defer decoders.Release()
	decoded, err := f.coding.NewReader(f.section(byteRange{0, f.size}), 0)
	if err != nil {
		return unknown
	}
	defer decoded.Close()
	var sum checksum
	n, err := io.Copy(&sum, io.LimitReader(decoded, original.size+1))
	switch {
	case err != nil:
		return unknown
	case n == original.size && sum == original.sum:
		return agrees
	}
	return differs
}
