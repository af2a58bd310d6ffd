package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tinehttp/tine/bench/internal/site"
)

var servers = []server{
	{"tine-prefork", goProgram("tine", "-prefork")},
	{"tine", goProgram("tine")},
	{"fasthttp-prefork", goProgram("fasthttp", "-prefork")},
	{"fasthttp", goProgram("fasthttp")},
	{"nethttp", goProgram("nethttp")},
}

// A server is a program that answers the routes of package site.
type server struct {
	name    string
	prepare preparer
}

// A preparer builds or installs a program, keeping its files in dir.
type preparer func(ctx context.Context, dir string) (command, error)

// A command returns the arguments that make a program do what flags ask.
type command func(flags site.Flags) ([]string, error)

func (s server) names() (own, group string) { return s.name, "" }

// goProgram builds servers/name as a binary of its own, so that it links only its own library.
func goProgram(name string, args ...string) preparer {
	return func(ctx context.Context, dir string) (command, error) {
		binary := filepath.Join(dir, name)
		build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", binary,
			"github.com/tinehttp/tine/bench/servers/"+name)
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+dir)
		build.Stderr = os.Stderr
		if err := build.Run(); err != nil {
			return nil, fmt.Errorf("build servers/%s: %w", name, err)
		}
		return func(flags site.Flags) ([]string, error) {
			return slices.Concat([]string{binary}, flags.Args(), args), nil
		}, nil
	}
}
