package state

import (
	"fmt"
	"sync"
)

// namespace is a prefix that keeps the keys of one cache or limiter to itself.
type namespace string

// newNamespace includes the name's length, so that no key can pose as part of a
// longer name.
func newNamespace(kind, name string) namespace {
	return namespace(fmt.Sprintf("%s:%d:%s:", kind, len(name), name))
}

// fits reports whether a store takes key with the prefix.
func (n namespace) fits(key []byte) bool { return len(key) <= MaxKeyBytes-len(n) }

// fullKey is a key with its prefix. It is pooled because whatever is passed to an
// interface's method escapes to the heap.
type fullKey struct{ bytes []byte }

var fullKeys = sync.Pool{New: func() any { return new(fullKey) }}

func (n namespace) join(key []byte) *fullKey {
	k := fullKeys.Get().(*fullKey)
	k.bytes = append(append(k.bytes[:0], n...), key...)
	return k
}

func (k *fullKey) free() {
	if len(k.bytes) <= MaxKeyBytes {
		fullKeys.Put(k)
	}
}
