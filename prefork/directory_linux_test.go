package prefork

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func moveLink(t *testing.T, link, target string) {
	t.Helper()
	check(t, os.Symlink(target, link+".new"))
	check(t, os.Rename(link+".new", link))
}

// makeRelease makes a directory with the program, a certificate, and a file that holds its name.
func makeRelease(t *testing.T, root, name string) {
	dir := filepath.Join(root, name)
	check(t, os.MkdirAll(filepath.Join(dir, "bin"), 0o700))
	check(t, os.Symlink(must(os.Executable()), filepath.Join(dir, "bin", "app")))
	write(t, filepath.Join(dir, "file"), []byte(name))
	certificateFiles(t, dir, name)
}

func (a *app) crashOnlyWorker() {
	a.Helper()
	before := a.count("replacing it")
	a.signal(a.awaitAlone(1)[0], syscall.SIGKILL)
	a.awaitLog("replacing it", before+1)
}

func TestReleaseStartsInItsOwnDirectory(t *testing.T) {
	t.Parallel()
	for _, launcher := range []string{"shell", "service manager", "service manager, linked program"} {
		t.Run(launcher, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			current := filepath.Join(root, "current")
			for _, name := range []string{"v1", "v2", "v3"} {
				makeRelease(t, root, name)
			}
			moveLink(t, current, "v1")
			cmd := command("-workers=1", "-cert=cert.pem", "-key=key.pem")
			cmd.Dir = current
			if launcher != "shell" {
				cmd.Env = append(os.Environ(), "PWD=")
				cmd.Path = filepath.Join(current, "bin", "app")
			}
			if launcher == "service manager, linked program" {
				cmd.Path = filepath.Join(root, "app")
				moveLink(t, cmd.Path, "current/bin/app")
			}
			cmd.Args[0] = cmd.Path
			a := launch(t, cmd).ready()
			expect := func(want string) {
				t.Helper()
				a.awaitAlone(1)
				got, state := a.getTLS(resumingClient(), a.addr, "/file")
				if name := state.PeerCertificates[0].Subject.CommonName; got != want || name != want {
					t.Fatalf("got the file of %q and the certificate of %s, want %s", got, name, want)
				}
			}

			moveLink(t, current, "v2")
			a.crashOnlyWorker()
			expect("v1")
			a.reload("reloaded")
			expect("v2")

			moveLink(t, current, "missing")
			a.reload("find the release's directory")
			moveLink(t, current, "v3")
			write(t, filepath.Join(root, "v2", "key.pem"), nil)
			check(t, os.Rename(filepath.Join(root, "v2"), filepath.Join(root, "old")))
			a.crashOnlyWorker()
			expect("v2")
		})
	}
}

func TestReloadNeedsNoDirectoryThatIsNoRelease(t *testing.T) {
	t.Parallel()
	cmd := command("-workers=1")
	cmd.Dir = must(filepath.EvalSymlinks(t.TempDir()))
	a := launch(t, cmd).ready()
	check(t, os.Remove(cmd.Dir))
	a.reload("reloaded")
}
