package main

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tinehttp/tine/bench/internal/site"
)

//go:embed servers/floor/floor.c
var floorSource string

func prepareFloor(ctx context.Context, dir string) (command, error) {
	if err := installMissing(ctx, "cc"); err != nil {
		return nil, err
	}
	binary := filepath.Join(dir, "floor")
	build := exec.CommandContext(ctx, "cc", "-O2", "-o", binary, "-x", "c", "-")
	build.Stdin, build.Stderr = strings.NewReader(floorSource), os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("build servers/floor: %w", err)
	}
	return func(flags site.Flags) ([]string, error) {
		_, port, err := net.SplitHostPort(flags.Addr)
		return []string{binary, port}, err
	}, nil
}
