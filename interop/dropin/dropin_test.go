package dropin

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const oneLine = "replace " + fasthttpModule + " => " + tineModule + "/compat main"

func TestSetUp(t *testing.T) {
	r := newRemote(t)
	const fasthttp = "require " + fasthttpModule + " v1.80.0"

	for _, c := range []struct{ source, requirement string }{
		{"plain", fasthttp},
		{"fiber2", "require github.com/gofiber/fiber/v2 v2.52.16"},
		{"fiber3", "require github.com/gofiber/fiber/v3 v3.7.0"},
	} {
		t.Run("one line/"+c.source, func(t *testing.T) {
			p := r.newProgram(t, c.source, c.requirement)
			before := p.versions()
			p.appendTo("go.mod", oneLine)
			p.run("go", "get", tineModule+"@main")
			p.run("go", "mod", "tidy")
			p.checkRunsOnTine()
			p.checkCommit(r.head())
			p.checkRaisesOnlyWhatIsLinked(before)
		})
	}

	t.Run("without go get", func(t *testing.T) {
		p := r.newProgram(t, "plain", fasthttp)
		p.appendTo("go.mod", oneLine)
		p.run("go", "mod", "tidy")
		p.checkRunsOnTine()
		p.checkCommit(r.head())
	})

	// Below a module from before Go 1.17, the go command reads the go.mod of every version
	// that is named, and so of the tine that compat requires.
	t.Run("beside an old library", func(t *testing.T) {
		p := r.newProgram(t, "plain", fasthttp)
		p.appendTo("old/go.mod", "module example.com/old", "go 1.15", fasthttp)
		p.appendTo("old/old.go", "package old", fmt.Sprintf("import _ %q", fasthttpModule))
		p.appendTo("old.go", "package main", `import _ "example.com/old"`)
		p.appendTo("go.mod", "require example.com/old v0.0.0", "replace example.com/old => ./old", oneLine)
		p.run("go", "get", tineModule+"@main")
		p.run("go", "mod", "tidy")
		p.checkRunsOnTine()
		p.checkCommit(r.head())
	})

	t.Run("an update", func(t *testing.T) {
		p := r.newProgram(t, "plain", fasthttp)
		for range 2 {
			r.commit()
			p.run("go", "mod", "edit", "-replace", fasthttpModule+"="+tineModule+"/compat@main")
			p.run("go", "get", tineModule+"@main")
			p.run("go", "mod", "tidy")
			p.checkCommit(r.head())
		}
	})

	t.Run("two lines and a checkout", func(t *testing.T) {
		p := r.newProgram(t, "plain", fasthttp)
		before := p.versions()
		p.appendTo("go.mod",
			fmt.Sprintf("replace %s => %q", fasthttpModule, filepath.Join(r.checkout, "compat")),
			fmt.Sprintf("replace %s => %q", tineModule, r.checkout))
		p.run("go", "mod", "tidy")
		p.checkRunsOnTine()
		p.checkRaisesOnlyWhatIsLinked(before)

		// This is what go mod tidy wrote with earlier checkouts.
		p.run("go", "mod", "edit", "-require", tineModule+"@v0.0.0")
		p.checkRunsOnTine()
	})
}

// A requirement counts for every user, even if only our tests need it.
func TestEveryRequirementIsLinkedByAPublicPackage(t *testing.T) {
	for _, dir := range []string{"../..", "../../compat"} {
		s := shell{T: t, dir: dir}
		public := slices.DeleteFunc(strings.Fields(s.run("go", "list", "./...")), func(path string) bool {
			return strings.Contains(path, "/internal/") || strings.Contains(path, "/examples/")
		})
		linked := s.linked(public...)
		var goMod struct{ Require []struct{ Path string } }
		check(t, json.Unmarshal([]byte(s.run("go", "mod", "edit", "-json")), &goMod))
		for _, required := range goMod.Require {
			if !slices.Contains(linked, required.Path) {
				t.Errorf("%s/go.mod requires %s: move what uses it to interop", dir, required.Path)
			}
		}
	}
}

func (p program) checkRunsOnTine() {
	p.Helper()
	if got := p.run("go", "run", "."); got != tineModule {
		p.Errorf("the RequestCtx is that of %q", got)
	}
}

// checkCommit expects both tine and compat at one commit.
func (p program) checkCommit(hash string) {
	p.Helper()
	for _, module := range []string{tineModule, fasthttpModule} {
		if got := p.run("go", "list", "-m", module); !strings.HasSuffix(got, "-"+hash) {
			p.Errorf("%s, want commit %s", got, hash)
		}
	}
}

// checkRaisesOnlyWhatIsLinked also allows a version that a linked library of someone else's
// requires: no one can have a newer golang.org/x/net without its golang.org/x/crypto.
func (p program) checkRaisesOnlyWhatIsLinked(before map[string]string) {
	p.Helper()
	linked := p.linked(".")
	unavoidable := make(map[string]bool)
	for edge := range strings.Lines(p.run("go", "mod", "graph")) {
		from, required, _ := strings.Cut(strings.TrimSpace(edge), " ")
		library, _, isLibrary := strings.Cut(from, "@")
		if isLibrary && library != tineModule && library != fasthttpModule && slices.Contains(linked, library) {
			unavoidable[required] = true
		}
	}
	for module, now := range p.versions() {
		was := before[module]
		if was != "" && was != now && !slices.Contains(linked, module) && !unavoidable[module+"@"+now] {
			p.Errorf("%s went from %s to %s, and is not linked", module, was, now)
		}
	}
}
