package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// A type with more methods than this has two jobs.
const maxMethods = 20

func TestNoTypeIsWide(t *testing.T) {
	methods := map[string]int{}
	for _, top := range []string{"tools", "hooks", "overrides", "render", "unitstate"} {
		err := filepath.WalkDir(filepath.Join("../..", top), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for _, decl := range file.Decls {
				if f, ok := decl.(*ast.FuncDecl); ok && f.Recv != nil {
					methods[filepath.Dir(path)+"."+strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")]++
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if methods["../../hooks/txn.Committer"] == 0 {
		t.Fatal("the source was not found")
	}
	for name, count := range methods {
		if count > maxMethods {
			t.Errorf("%s has %d methods", name, count)
		}
	}
}
