//go:build unix

package prefork

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// ignoresHangUp says that the program runs under nohup. It is read before main,
// because signal.Notify erases it.
var ignoresHangUp = signal.Ignored(syscall.SIGHUP)

// currentJobState asks the controlling terminal. It does not keep it open, which
// could keep the login session from ending.
func currentJobState() (jobState, error) {
	if ignoresHangUp {
		return noTerminal, nil
	}
	foreground, err := foregroundGroup()
	if errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EIO) || errors.Is(err, unix.ENOTTY) {
		return noTerminal, nil
	}
	if err != nil {
		return noTerminal, err
	}
	if own, err := unix.Getpgid(0); err != nil || own != foreground {
		return inBackground, err
	}
	return inForeground, nil
}

func foregroundGroup() (int, error) {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	return unix.IoctlGetInt(fd, unix.TIOCGPGRP)
}

// notifyContinued signals that a shell may have moved the job, as bg and fg do.
func notifyContinued() chan os.Signal { return notify(syscall.SIGCONT) }
