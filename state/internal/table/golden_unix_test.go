//go:build unix

package table

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"testing"
	"time"
)

// testdata/version1.gz is the memory of a table of 512 KiB, and is never rewritten.
// With the clock at 1 s, its writer:
//
//   - set keys 0 to 299 to goldenValue, the odd ones evictable, every third for a minute;
//   - removed every fifth, and set "long" to goldenValue(5000) in the gaps;
//   - added -42 to "counter", for an hour;
//   - died while removing key 1, with the shard and the pool locked.
func TestATableOfVersion1OpensWhole(t *testing.T) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the sample is little-endian")
	}
	packed, err := os.ReadFile("testdata/version1.gz")
	check(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	memory, err := io.ReadAll(reader)
	check(t, err)
	table := openFile(t, fileWith(t, memory))
	now := stopClock(table)

	expect := func(key, want []byte, present bool) {
		t.Helper()
		if got, found, err := table.Get(ctx, nil, key); err != nil || found != present || found && !bytes.Equal(got, want) {
			t.Errorf("%s: got %.20q, %v, %v", key, got, found, err)
		}
	}
	for i := range 300 {
		expect(keyOf(i), goldenValue(i), i%5 != 0)
	}
	expect([]byte("long"), goldenValue(5000), true)
	check(t, audit(table))

	*now += int64(time.Minute)
	if sum, left, err := table.Add(ctx, []byte("counter"), 2, 0); sum != -40 || left != 59*time.Minute || err != nil {
		t.Errorf("counter: %d, %v, %v", sum, left, err)
	}
	fill(t, table, 300, 0, WriteOptions{})
	for i := range 300 {
		expect(keyOf(i), goldenValue(i), i%5 != 0 && i%3 != 0 && i%2 == 0)
	}
	check(t, audit(table))
}

func goldenValue(n int) []byte { return bytes.Repeat(fmt.Append(nil, n, ","), n)[:n] }
