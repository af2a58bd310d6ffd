package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// A packageManager is a system's way to install a program.
type packageManager struct {
	program string
	refresh []string // fetches the package lists, which a fresh machine lacks; nil if install does
	install []string
}

var packageManagers = []packageManager{
	{"apt-get", []string{"update"}, []string{"install", "-y", "--no-install-recommends"}},
	{"dnf", nil, []string{"install", "-y"}},
	{"zypper", nil, []string{"--non-interactive", "install"}},
	{"apk", nil, []string{"add", "--no-cache"}},
}

// installMissing installs the package of that name, unless the program is on the PATH.
func installMissing(ctx context.Context, name string) error {
	if onPath(name) {
		return nil
	}
	if err := install(ctx, name); err != nil {
		return fmt.Errorf("%s is missing and could not be installed: %w\nInstall it on the PATH yourself, then run this again", name, err)
	}
	return nil
}

func install(ctx context.Context, name string) error {
	i := slices.IndexFunc(packageManagers, func(m packageManager) bool { return onPath(m.program) })
	if i < 0 {
		return errors.New("found no package manager that this program knows")
	}
	manager := packageManagers[i]
	if manager.refresh != nil {
		if err := runAsRoot(ctx, manager.program, manager.refresh...); err != nil {
			log.Print(err) // one broken source need not stop the install
		}
	}
	return runAsRoot(ctx, manager.program, slices.Concat(manager.install, []string{name})...)
}

func runAsRoot(ctx context.Context, program string, args ...string) error {
	args = append([]string{program}, args...)
	if os.Geteuid() != 0 {
		args = append([]string{"sudo"}, args...)
	}
	line := strings.Join(args, " ")
	log.Printf("running %s", line)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stderr, os.Stderr // standard output is for the report
	// SIGKILL could leave the package database half written.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
