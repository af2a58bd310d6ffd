package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
)

// This file asks the compiler for our own API, so that aliases and embedded types count.

// buildModule returns a module's packages by their directories.
func buildModule(module string) (map[string]*types.Package, error) {
	cmd := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", module+"/...")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("build %s: %w", module, err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		importPath, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[importPath] = file
	}
	if len(exports) == 0 {
		return nil, fmt.Errorf("no package of %s is here; run this in compat", module)
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(importPath string) (io.ReadCloser, error) {
		return os.Open(exports[importPath])
	})
	packages := map[string]*types.Package{}
	for importPath := range exports {
		dir := path.Join(".", strings.TrimPrefix(importPath, module))
		packages[dir], err = loader.Import(importPath)
		if err != nil {
			return nil, err
		}
	}
	return packages, nil
}

// check describes decl if pkg lacks it or gives it another type, and otherwise returns "".
func check(pkg *types.Package, decl declaration) string {
	text := decl.kind + " " + strings.TrimPrefix(decl.owner+"."+decl.name, ".")
	if decl.typ != nil {
		text += " " + types.ExprString(decl.typ)
	}
	ours := lookup(pkg, decl)
	if ours == nil {
		return text
	}
	if decl.typ == nil {
		return ""
	}
	ourType := types.TypeString(ours.Type(), (*types.Package).Name)
	parsed, err := parser.ParseExpr(strings.ReplaceAll(ourType, "#", "")) // the compiler names some results, as in #rv1
	if err != nil || shape(parsed) != shape(decl.typ) {
		return text + "; compat has " + ourType
	}
	return ""
}

func lookup(pkg *types.Package, decl declaration) types.Object {
	if decl.owner == "" {
		return pkg.Scope().Lookup(decl.name)
	}
	owner := pkg.Scope().Lookup(decl.owner)
	if owner == nil {
		return nil
	}
	member, _, _ := types.LookupFieldOrMethod(owner.Type(), true, pkg, decl.name)
	return member
}

// shape writes a type without the names of parameters and packages. An alias has
// the name of the type that it stands for, in another package.
func shape(typ ast.Expr) string {
	text := types.ExprString(typ)
	copied, err := parser.ParseExpr(text)
	if err != nil {
		return text
	}
	ast.Inspect(copied, func(node ast.Node) bool {
		if f, ok := node.(*ast.FuncType); ok {
			dropNames(f.Params)
			dropNames(f.Results)
		}
		return true
	})
	return strings.ReplaceAll(unqualified(types.ExprString(copied)), "interface{}", "any")
}

func dropNames(params *ast.FieldList) {
	if params == nil {
		return
	}
	var unnamed []*ast.Field
	for _, param := range params.List {
		for range max(len(param.Names), 1) {
			unnamed = append(unnamed, &ast.Field{Type: param.Type})
		}
	}
	params.List = unnamed
}

var qualifier = regexp.MustCompile(`\w+\.\b`)

func unqualified(typ string) string { return qualifier.ReplaceAllString(typ, "") }
