package interop

import (
	"os"
	"os/exec"
	"testing"
)

// program returns the path of the first of names that is installed. Without one the test is
// skipped, or fails if CI is set.
func program(t *testing.T, debianPackage string, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "%s was not found: install the package %s"
	if os.Getenv("CI") != "" {
		t.Fatalf(missing, names[0], debianPackage)
	}
	t.Skipf(missing, names[0], debianPackage)
	return ""
}
