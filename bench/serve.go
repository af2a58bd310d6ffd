package main

import (
	"context"
	"path/filepath"

	"github.com/tinehttp/tine/bench/internal/site"
)

// prepareTineServe builds the tine command, to run "tine serve" with its defaults.
func prepareTineServe(ctx context.Context, dir string) (command, error) {
	binary := filepath.Join(dir, tineServe)
	if _, err := build(ctx, binary, []string{"-C", ".."}, "./cmd/tine"); err != nil {
		return nil, err
	}
	return func(flags site.Flags) ([]string, error) {
		// The access log goes to standard output. A pipe would make this program read it during a turn.
		args := []string{"sh", "-c", `exec "$@" >"$0"`, binary + ".log", binary, "serve", "-addr", flags.Addr}
		if flags.Cert != "" {
			args = append(args, "-cert", flags.Cert, "-key", flags.Key)
		}
		return append(args, flags.Dir), nil
	}, nil
}
