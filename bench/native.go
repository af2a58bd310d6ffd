package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tinehttp/tine/bench/internal/site"
)

// errNoToolchain says that this machine cannot build a peer.
var errNoToolchain = errors.New("missing toolchain")

func prepareFloor(ctx context.Context, dir string) (command, error) {
	if err := installMissing(ctx, "cc"); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoToolchain, err)
	}
	return buildC(ctx, dir, floor)
}

func prepareH2O(ctx context.Context, dir string) (command, error) {
	if err := installMissing(ctx, "cc"); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoToolchain, err)
	}
	if !hasCHeader(ctx, "h2o/version.h") || !hasCHeader(ctx, "openssl/ssl.h") {
		if err := install(ctx, libh2o); err != nil {
			return nil, fmt.Errorf("%w: h2o needs libh2o-evloop 2.2 and OpenSSL, with their headers: %w", errNoToolchain, err)
		}
	}
	return buildC(ctx, dir, h2o, "-lh2o-evloop")
}

func hasCHeader(ctx context.Context, name string) bool {
	cmd := exec.CommandContext(ctx, "cc", "-E", "-")
	cmd.Stdin = strings.NewReader("#include <" + name + ">\n")
	return cmd.Run() == nil
}

// buildC compiles a server whose only argument is its port. That takes under a second, so nothing is cached.
func buildC(ctx context.Context, dir, name string, libraries ...string) (command, error) {
	binary := filepath.Join(dir, name)
	source := filepath.Join("servers", name, name+".c")
	cmd := exec.CommandContext(ctx, "cc", slices.Concat([]string{"-O2", "-o", binary, source}, libraries)...)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("build %s: %w", source, err)
	}
	return func(flags site.Flags) ([]string, error) {
		_, port, err := net.SplitHostPort(flags.Addr)
		return []string{binary, port}, err
	}, nil
}

// prepareHyper builds in the user's cache directory, because a first build takes a minute.
func prepareHyper(ctx context.Context, _ string) (command, error) {
	if !onPath("cargo") {
		// Distributions often have a Rust that is too old for the locked crates, so it is not installed from there.
		return nil, fmt.Errorf("%w: hyper needs cargo on the PATH; install a current Rust, with rustup for one", errNoToolchain)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	target := filepath.Join(cache, "tine-bench", "hyper")
	cmd := exec.CommandContext(ctx, "cargo", "build", "--quiet", "--release", "--locked", "--target-dir", target)
	cmd.Dir = filepath.Join("servers", "hyper")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("build %s, which needs a current Rust: %w", cmd.Dir, err)
	}
	return func(flags site.Flags) ([]string, error) {
		args := []string{filepath.Join(target, "release", "hyper-server"), flags.Addr}
		if flags.HTTP2 {
			args = append(args, "-http2")
		}
		return args, nil
	}, nil
}
