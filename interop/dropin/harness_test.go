package dropin

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	tineModule     = "github.com/tinehttp/tine"
	fasthttpModule = "github.com/valyala/fasthttp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A shell runs commands in one directory.
type shell struct {
	*testing.T
	dir string
	env []string // besides the test's own
}

// run returns the standard output of a command, which must succeed.
func (s shell) run(args ...string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(s.Context(), args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%q: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// linked returns the modules that a build of packages needs.
func (s shell) linked(packages ...string) []string {
	return strings.Fields(s.run(append([]string{"go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}"}, packages...)...))
}

// A remote is a temporary repository that the go command takes for tine's.
type remote struct {
	checkout string
	git      shell
	goEnv    []string
}

// newRemote returns the checkout's history, with its files as they are now as the head of
// main. Without the history the test is skipped, or fails if CI is set.
func newRemote(t *testing.T) *remote {
	checkout, err := filepath.Abs("../..")
	check(t, err)
	if out, _ := exec.Command("git", "rev-parse", "--is-shallow-repository").Output(); string(out) != "false\n" {
		const missing = "this test needs git and a full clone"
		if os.Getenv("CI") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	dir := t.TempDir()
	r := &remote{checkout: checkout, git: shell{t, dir, []string{
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}}}
	r.git.run("git", "init", "--bare", "--initial-branch=main")
	r.git.run("git", "fetch", "--no-tags", checkout, "HEAD:refs/heads/main")
	r.commit()

	// A module cache of its own keeps these commits out of the real one, which serves as its
	// first proxy. With -trimpath, the build cache does not mind the new directory.
	downloads := filepath.Join(r.git.run("go", "env", "GOMODCACHE"), "cache", "download")
	proxies := strings.FieldsFunc(r.git.run("go", "env", "GOPROXY"), func(c rune) bool { return c == ',' || c == '|' })
	proxies = slices.DeleteFunc(proxies, func(proxy string) bool { return proxy == "direct" })
	r.goEnv = []string{
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "GOWORK=off", "GOTOOLCHAIN=local", "GOSUMDB=off", "CGO_ENABLED=0",
		"GOPROXY=" + strings.Join(slices.Insert(proxies, 0, "file://"+downloads), ","),
		"GOPRIVATE=" + tineModule, "GONOPROXY=" + tineModule, "GOVCS=private:git,*:off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + tineModule,
	}
	return r
}

// commit adds a commit with the checkout's files to main.
func (r *remote) commit() {
	r.git.run("git", "--git-dir=.", "--work-tree="+r.checkout, "add", "--all")
	commit := r.git.run("git", "commit-tree", "-p", "main", "-m", "The checkout", r.git.run("git", "write-tree"))
	r.git.run("git", "update-ref", "refs/heads/main", commit)
}

// head returns the hash of main as it ends a pseudo-version.
func (r *remote) head() string { return r.git.run("git", "rev-parse", "main")[:12] }

// A program is a user's module.
type program struct{ shell }

// newProgram returns a tidy module of testdata/source, on fasthttp itself.
func (r *remote) newProgram(t *testing.T, source string, goMod ...string) program {
	p := program{shell{t, t.TempDir(), r.goEnv}}
	for _, dir := range []string{"common", source} {
		check(t, os.CopyFS(p.dir, os.DirFS(filepath.Join("testdata", dir))))
	}
	p.appendTo("go.mod", "module example.com/program", "go 1.22")
	p.appendTo("go.mod", "require github.com/stretchr/testify v1.8.0", "require go.uber.org/goleak v1.2.1")
	p.appendTo("go.mod", goMod...)
	p.run("go", "mod", "tidy")
	return p
}

func (p program) appendTo(name string, lines ...string) {
	path := filepath.Join(p.dir, name)
	check(p.T, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(p.T, err)
	_, err = file.WriteString(strings.Join(lines, "\n") + "\n")
	check(p.T, err)
	check(p.T, file.Close())
}

// versions returns the version of each module in the build list.
func (p program) versions() map[string]string {
	versions := make(map[string]string)
	for line := range strings.Lines(p.run("go", "list", "-m", "-e", "-f", "{{.Path}} {{.Version}}", "all")) {
		path, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		versions[path] = version
	}
	return versions
}
