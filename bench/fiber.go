package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const dropIn = `
replace github.com/valyala/fasthttp => %q
replace github.com/tinehttp/tine => %q
`

// fiberApp builds the module servers/fiber, on tine with nothing changed but its go.mod.
func fiberApp(onTine bool) preparer {
	return func(ctx context.Context, dir string) (command, error) {
		module := filepath.Join("servers", "fiber")
		if !onTine {
			return build(ctx, filepath.Join(dir, fiberOnFasthttp), []string{"-C", module}, ".")
		}
		root, rootErr := filepath.Abs("..")
		requirements, modErr := os.ReadFile(filepath.Join(module, "go.mod"))
		sums, sumErr := os.ReadFile(filepath.Join(module, "go.sum"))
		if err := errors.Join(rootErr, modErr, sumErr); err != nil {
			return nil, err
		}
		modFile := filepath.Join(dir, "fiber.mod")
		requirements = fmt.Appendf(requirements, dropIn, filepath.Join(root, "compat"), root)
		if err := os.WriteFile(modFile, requirements, 0o600); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, "fiber.sum"), sums, 0o600); err != nil {
			return nil, err
		}
		return build(ctx, filepath.Join(dir, fiberOnTine), []string{"-C", module, "-modfile", modFile, "-mod=mod"}, ".")
	}
}
