package fleet

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestSystemdUnits(t *testing.T) {
	need(t, "systemd-analyze")
	self, err := os.Executable()
	check(t, err)
	dir, args := t.TempDir(), []string{"verify", "--recursive-errors=no"}
	for _, name := range []string{"fleet.service", "fleet.socket"} {
		text, err := os.ReadFile(filepath.Join(repository, "deploy", name))
		check(t, err)
		// The check wants an executable that exists.
		check(t, os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(text, []byte("/srv/fleet/current/fleet"), []byte(self)), 0o644))
		args = append(args, filepath.Join(dir, name))
	}
	if out, err := exec.Command("systemd-analyze", args...).CombinedOutput(); err != nil || bytes.Contains(out, []byte("fleet.s")) {
		t.Errorf("%v\n%s", err, out)
	}
}
