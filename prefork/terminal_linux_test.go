package prefork

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// serveInTerminal starts the program in the foreground of a new terminal.
func serveInTerminal(t *testing.T, cmd *exec.Cmd) (_ *app, closeTerminal func() error) {
	emulator := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	t.Cleanup(func() { emulator.Close() })
	if err := unix.IoctlSetPointerInt(int(emulator.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	number := must(unix.IoctlGetUint32(int(emulator.Fd()), unix.TIOCGPTN))
	tty := must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))
	defer tty.Close()
	cmd.Stdin = tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return launch(t, cmd).ready(), emulator.Close
}

func TestClosingTheTerminalDrainsAForegroundServer(t *testing.T) {
	t.Parallel()
	if ignoresHangUp {
		t.Skip("the tests run under nohup")
	}
	a, closeTerminal := serveInTerminal(t, command("-workers=1"))
	a.reload("reloaded")
	finish := a.hold()
	_ = closeTerminal()
	a.awaitLog("the terminal was closed", 1)
	finish()
	a.expectExit(0)
}

func TestNohupOutlivesTheTerminal(t *testing.T) {
	t.Parallel()
	plain := command("-workers=1")
	a, closeTerminal := serveInTerminal(t, exec.Command("nohup", plain.Args...))
	_ = closeTerminal()
	a.awaitLog("reloaded", 1)
	a.reload("reloaded")
	a.expect("/", "ok")
	a.stop()
}
