package h2server

import (
	"reflect"
	"testing"
)

// A conn is most of the memory of an idle connection. The allocator adds a header of 8
// bytes, and its next size after 1,408 is 1,536.
func TestConnFitsItsSizeClass(t *testing.T) {
	const most = 1408 - 8
	if size := reflect.TypeFor[conn]().Size(); size > most {
		t.Errorf("a conn takes %d bytes, want %d at most", size, most)
	}
}
