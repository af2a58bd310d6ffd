package files

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

//go:embed version_test.go
var embedded embed.FS

func TestAnEmbeddedFileIsReadOnce(t *testing.T) {
	f, err := Open(embedded, "version_test.go")
	if err != nil {
		t.Fatal(err)
	}
	if f.version.checksumLife() != forever || f.lastModified != nil {
		t.Errorf("its checksum holds for %v, and its date is %q", f.version.checksumLife(), f.lastModified)
	}
}

// A countedDisk counts the bytes that are read from it.
type countedDisk struct{ read *int }

type countedFile struct {
	*os.File
	countedDisk
}

func (d countedDisk) Open(name string) (fs.File, error) {
	file, err := os.Open(name)
	return countedFile{file, d}, err
}

func (f countedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	*f.read += n
	return n, err
}

func TestALargeFileIsNotReadForEachRequest(t *testing.T) {
	const size, opens = 2 * maxSmall, 100
	path := filepath.Join(t.TempDir(), "a")
	disk := countedDisk{new(int)}
	if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
		t.Fatal(err)
	}
	for range opens {
		f, err := Open(disk, path)
		if err != nil {
			t.Fatal(err)
		}
		f.Close()
		if f.version.inode == 0 {
			t.Skip("a wrapped file has no identity here")
		}
	}
	if reads := *disk.read / size; reads < 1 || reads > 2 { // the second is for a file that was new
		t.Errorf("it was read %d times", reads)
	}
}

// In an image such as squashfs, the builder chooses the change time too.
func TestAChangeTimeOfWholeSecondsIsNotTrusted(t *testing.T) {
	second := int64(1e9 * time.Second)
	f := &File{version: version{stamp: stamp{1, 1, second}, modified: second}}
	f.setDate(time.Now())
	if f.lastModified != nil || f.version.checksumLife() != recheckAfter || f.version.maxHashed() != maxHashedOften {
		t.Errorf("its date is %q, and its checksum holds for %v", f.lastModified, f.version.checksumLife())
	}
}

func TestAMemoIsBounded(t *testing.T) {
	var m memo[int, int]
	for i := range 2 * maxMemos {
		m.get(i, func() (int, time.Duration) { return i, forever })
	}
	if len(m.entries) != maxMemos {
		t.Errorf("it has %d entries", len(m.entries))
	}
}
