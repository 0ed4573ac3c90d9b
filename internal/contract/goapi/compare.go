package goapi

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"slices"

	"golang.org/x/exp/apidiff"
)

// Breaks says how today's listing of a package breaks the released one.
// The importer is for packages that are not listed.
func Breaks(path string, released, today Listings, others types.Importer) ([]string, error) {
	before, err := released.importer(others).Import(path)
	if err != nil {
		return nil, fmt.Errorf("the released listing: %w", err)
	}
	after, err := today.importer(others).Import(path)
	if err != nil {
		return nil, fmt.Errorf("today's listing: %w", err)
	}
	var breaks []string
	for _, change := range apidiff.Changes(before, after).Changes {
		if !change.Compatible {
			breaks = append(breaks, change.Message)
		}
	}
	return append(breaks, changedTags(before, after)...), nil
}

// changedTags finds changes on the wire, which apidiff takes for harmless.
func changedTags(before, after *types.Package) (breaks []string) {
	for _, name := range before.Scope().Names() {
		was, is := tags(before.Scope().Lookup(name)), tags(after.Scope().Lookup(name))
		for _, field := range slices.Sorted(maps.Keys(was)) {
			for _, format := range []string{"edn", "json"} {
				if tag, kept := is[field]; kept && tag.Get(format) != was[field].Get(format) {
					breaks = append(breaks, fmt.Sprintf("%s.%s: %s tag changed from %q to %q", name, field, format, was[field].Get(format), tag.Get(format)))
				}
			}
		}
	}
	return breaks
}

// tags returns the tag of each field of a struct type, promoted ones included.
func tags(object types.Object) map[string]reflect.StructTag {
	found, seen := map[string]reflect.StructTag{}, map[*types.Struct]bool{}
	if _, isType := object.(*types.TypeName); !isType {
		return found
	}
	for queue := []types.Type{object.Type()}; len(queue) > 0; queue = queue[1:] {
		if pointer, isPointer := queue[0].(*types.Pointer); isPointer {
			queue[0] = pointer.Elem()
		}
		fields, isStruct := queue[0].Underlying().(*types.Struct)
		if !isStruct || seen[fields] {
			continue
		}
		seen[fields] = true
		for i := range fields.NumFields() {
			field := fields.Field(i)
			if _, shadowed := found[field.Name()]; !shadowed {
				found[field.Name()] = reflect.StructTag(fields.Tag(i))
			}
			if field.Embedded() {
				queue = append(queue, field.Type())
			}
		}
	}
	return found
}

// listingImporter type-checks listings as they are imported.
type listingImporter struct {
	listings Listings
	others   types.Importer
	checked  map[string]*types.Package
}

func (l Listings) importer(others types.Importer) types.Importer {
	return listingImporter{l, others, map[string]*types.Package{}}
}

func (i listingImporter) Import(path string) (*types.Package, error) {
	text, listed := i.listings[path]
	if !listed {
		return i.others.Import(path)
	}
	if pkg := i.checked[path]; pkg != nil {
		return pkg, nil
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: i, IgnoreFuncBodies: true}
	pkg, err := config.Check(path, files, []*ast.File{file}, nil)
	if err == nil {
		i.checked[path] = pkg
	}
	return pkg, err
}
