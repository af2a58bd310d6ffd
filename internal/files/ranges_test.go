package files

import "testing"

func FuzzRangesStayInsideTheFile(f *testing.F) {
	for _, field := range []string{"bytes=0-", "bytes=-1,5-9", "bytes=9223372036854775807-", "bytes=-99999999999999999999", "bytes=0-9223372036854775807"} {
		f.Add(field, int64(100))
		f.Add(field, int64(1<<63-1))
	}
	f.Fuzz(func(t *testing.T, field string, size int64) {
		size = max(size, 0)
		ranges, _ := parseRanges(nil, []byte(field), size)
		rest := size
		for _, r := range ranges {
			rest -= r.length
			if r.start < 0 || r.length <= 0 || r.length > size-r.start || rest < 0 {
				t.Fatalf("%q of %d bytes gives %v", field, size, ranges)
			}
		}
	})
}
