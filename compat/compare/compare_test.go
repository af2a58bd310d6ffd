// Package compare checks the drop-in against fasthttp itself. One program, ./probe, is
// built with each; differences.txt lists the lines on which they are meant to differ.
package compare

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyTheListedDifferences(t *testing.T) {
	theirs := probe(t)
	ours := probe(t, "-mod=mod", "-modfile="+dropInModFile(t))
	if len(theirs) < 2000 || len(ours) != len(theirs) {
		t.Fatalf("%d results from fasthttp, and %d from the drop-in", len(theirs), len(ours))
	}
	intended := intendedDifferences(t)
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		found := "- " + theirs[name] + "\n+ " + ours[name]
		if want, listed := intended[name]; found != want && (listed || theirs[name] != ours[name]) {
			t.Errorf("not as listed:\n%s\n%s", name, found)
		}
		delete(intended, name)
	}
	for name := range intended {
		t.Errorf("%s is listed, but not probed", name)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "GOWORK=off")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

// probe builds and runs the probe, and returns its results by name.
func probe(t *testing.T, buildFlags ...string) map[string]string {
	program := filepath.Join(t.TempDir(), "probe")
	run(t, "go", slices.Concat([]string{"build", "-o", program}, buildFlags, []string{"./probe"})...)
	results := make(map[string]string)
	for line := range strings.Lines(run(t, program)) {
		name, result, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if _, repeated := results[name]; repeated {
			t.Errorf("two probes are named %s", name)
		}
		results[name] = result
	}
	return results
}

// dropInModFile returns a copy of go.mod with the two lines that a user would add.
func dropInModFile(t *testing.T) string {
	dir := t.TempDir()
	for name, source := range map[string]string{"go.mod": "go.mod", "go.sum": "../go.sum"} {
		content, err := os.ReadFile(source)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), content, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	modFile := filepath.Join(dir, "go.mod")
	run(t, "go", "mod", "edit", "-replace=github.com/valyala/fasthttp=../", "-replace=github.com/tinehttp/tine=../../", modFile)
	return modFile
}

// intendedDifferences returns the "-" and "+" lines that follow each name.
func intendedDifferences(t *testing.T) map[string]string {
	text, err := os.ReadFile("differences.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	intended := make(map[string]string)
	for entry := range slices.Chunk(lines, 3) {
		intended[entry[0]] = strings.Join(entry[1:], "\n")
	}
	return intended
}
