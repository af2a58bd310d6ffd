package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// libh2o names the library and the headers that servers/h2o needs.
const libh2o = "libh2o"

// A packageManager is a system's way to install a program.
type packageManager struct {
	program  string
	refresh  []string // fetches the package lists, which a fresh machine lacks; nil if install does
	install  []string
	packages map[string][]string // for each program that is not in a package of its own name
}

var packageManagers = []packageManager{
	{"apt-get", []string{"update"}, []string{"install", "-y", "--no-install-recommends"}, map[string][]string{
		"cc": {"gcc", "libc6-dev"}, "h2load": {"nghttp2-client"}, libh2o: {"libh2o-evloop-dev", "libssl-dev"},
	}},
	{"dnf", nil, []string{"install", "-y"}, map[string][]string{"cc": {"gcc"}, "h2load": {"nghttp2"}}},
	{"zypper", nil, []string{"--non-interactive", "install"}, map[string][]string{"cc": {"gcc"}, "h2load": {"nghttp2"}}},
	{"apk", nil, []string{"add", "--no-cache"}, map[string][]string{"cc": {"gcc", "musl-dev"}, "h2load": {"nghttp2"}}},
}

// installMissing installs a program, unless it is on the PATH.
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
	packages, ok := manager.packages[name]
	if !ok {
		packages = []string{name}
	}
	return runAsRoot(ctx, manager.program, slices.Concat(manager.install, packages)...)
}

// findDaemon is installMissing for a server, and returns its path. Debian would start
// the server and enable it at boot, so there the package is only unpacked, into dir.
func findDaemon(ctx context.Context, name, dir string) (string, error) {
	if onPath(name) || !onPath("apt-get") {
		return name, installMissing(ctx, name)
	}
	root := filepath.Join(dir, name+"-package")
	if unpack(ctx, name, root) != nil { // a fresh machine has no package lists
		if err := runAsRoot(ctx, "apt-get", "update"); err != nil {
			log.Print(err)
		}
		if err := unpack(ctx, name, root); err != nil {
			return "", fmt.Errorf("%s is missing and could not be fetched: %w\nInstall it on the PATH yourself, then run this again", name, err)
		}
	}
	return filepath.Join(root, "usr", "sbin", name), nil
}

func unpack(ctx context.Context, name, root string) error {
	const script = `mkdir -p "$2" && cd "$2" && apt-get download "$1" && dpkg-deb -x ./*.deb . && test -x "usr/sbin/$1"`
	if output, err := exec.CommandContext(ctx, "sh", "-c", script, "sh", name, root).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, bytes.TrimSpace(output))
	}
	return nil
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
