package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"testing"
)

// fatalServe finds the line that net/http has taught everyone. Here the Serve methods
// return nil after a clean stop, so it would log "<nil>" and exit with 1.
var fatalServe = regexp.MustCompile(`log\.Fatal(?:ln)?\((http\.)?.*Serve\w*\(.*`)

func TestNothingPassesACleanStopToLogFatal(t *testing.T) {
	tree := os.DirFS("..")
	check(0, fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if ext := path.Ext(name); err != nil || (ext != ".md" && ext != ".go") || name == "CHANGELOG.md" { // which quotes what to replace
			return err
		}
		for _, match := range fatalServe.FindAllSubmatch(check(fs.ReadFile(tree, name)), -1) {
			if isNetHTTP := match[1] != nil; !isNetHTTP {
				t.Errorf("%s: %s", name, match[0])
			}
		}
		return nil
	}))
}
