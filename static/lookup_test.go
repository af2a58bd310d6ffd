package static

import "testing"

func TestWindowsAliases(t *testing.T) {
	for name, want := range map[string]bool{
		`a\.git`: true, "C:": true, "a::$DATA": true, "GIT~1": true, "HTPASS~1.TXT": true, "ENV~1. ": true,
		"a b.txt": false, "~notes": false, "vendors~main.js": false, "chapter-one~2.html": false,
	} {
		if windowsAlias.MatchString(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}
