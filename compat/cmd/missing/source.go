package main

import (
	"cmp"
	"errors"
	"go/ast"
	"go/build"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file reads a module's API from its text, because the module may not build.

type sourcePackage struct {
	dir   string // relative to the module's root, with slashes
	name  string
	decls []declaration
}

// A declaration is one exported name.
type declaration struct {
	kind  string // const, var, func, type, method or field
	owner string // the type that a method or a field belongs to
	name  string
	typ   ast.Expr // nil where the text does not give it
	doc   string
}

// readModule returns the packages beneath root that a program on this platform can import.
func readModule(root string) ([]sourcePackage, error) {
	var packages []sourcePackage
	err := fs.WalkDir(os.DirFS(root), ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); name == "internal" || name == "testdata" {
			return fs.SkipDir
		}
		info, err := build.ImportDir(filepath.Join(root, dir), 0)
		if _, isEmpty := errors.AsType[*build.NoGoError](err); isEmpty || info.IsCommand() {
			return nil
		}
		if err != nil {
			return err
		}
		decls, err := readPackage(info)
		if len(decls) > 0 {
			packages = append(packages, sourcePackage{dir: dir, name: info.Name, decls: decls})
		}
		return err
	})
	return packages, err
}

func readPackage(info *build.Package) ([]declaration, error) {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range info.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(info.Dir, name), nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	pkg, err := doc.NewFromFiles(positions, files, info.Name)
	if err != nil {
		return nil, err
	}
	decls := slices.Concat(values(pkg.Consts), values(pkg.Vars), functions("func", "", pkg.Funcs))
	for _, t := range pkg.Types {
		decls = append(decls, declaration{kind: "type", name: t.Name, doc: t.Doc})
		decls = slices.Concat(decls, values(t.Consts), values(t.Vars), functions("func", "", t.Funcs))
		decls = slices.Concat(decls, members(t), functions("method", t.Name, t.Methods))
	}
	return slices.DeleteFunc(decls, func(d declaration) bool { return !token.IsExported(d.name) }), nil
}

func values(groups []*doc.Value) (decls []declaration) {
	for _, group := range groups {
		for _, spec := range group.Decl.Specs {
			value := spec.(*ast.ValueSpec)
			text := cmp.Or(value.Doc.Text(), value.Comment.Text(), group.Doc)
			for _, name := range value.Names {
				decls = append(decls, declaration{kind: group.Decl.Tok.String(), name: name.Name, typ: value.Type, doc: text})
			}
		}
	}
	return decls
}

func functions(kind, owner string, funcs []*doc.Func) (decls []declaration) {
	for _, f := range funcs {
		decls = append(decls, declaration{kind: kind, owner: owner, name: f.Name, typ: f.Decl.Type, doc: f.Doc})
	}
	return decls
}

// members returns the fields of a struct, or the methods of an interface.
func members(t *doc.Type) (decls []declaration) {
	var kind string
	var list []*ast.Field
	switch typ := t.Decl.Specs[0].(*ast.TypeSpec).Type.(type) {
	case *ast.StructType:
		kind = "field"
		list = typ.Fields.List
	case *ast.InterfaceType:
		kind = "method"
		list = typ.Methods.List
	}
	for _, field := range list {
		decl := declaration{kind: kind, owner: t.Name, typ: field.Type, doc: cmp.Or(field.Doc.Text(), field.Comment.Text())}
		if len(field.Names) == 0 && kind == "field" {
			decl.name = strings.TrimPrefix(unqualified(types.ExprString(field.Type)), "*")
			decls = append(decls, decl)
		}
		for _, name := range field.Names {
			decl.name = name.Name
			decls = append(decls, decl)
		}
	}
	return decls
}
