// Package goapi lists what Go packages export, and compares such listings with apidiff.
//
// A listing is Go without function bodies. It declares each type under its public
// name, wherever the type is defined. apidiff alone would take a type that has
// moved behind an alias for a different one, and not look inside it.
package goapi

import (
	"bytes"
	"fmt"
	"go/constant"
	"go/format"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"qnemesis/internal/must"
)

// Listings holds the listing of each package, by import path.
type Listings map[string]string

// List takes a module's public packages, each after those that it imports.
func List(module string, public []*types.Package) Listings {
	homes := map[*types.TypeName]*types.TypeName{}
	// A type that a public package defines is at home there. Any other is at home under its first alias.
	for _, aliases := range []bool{false, true} {
		for _, pkg := range public {
			for _, object := range exported(pkg) {
				name, isType := object.(*types.TypeName)
				if !isType || name.IsAlias() != aliases {
					continue
				}
				named, isNamed := types.Unalias(name.Type()).(*types.Named)
				if isNamed && within(module, named.Obj().Pkg()) && homes[named.Obj()] == nil && passesParameters(name, named) {
					homes[named.Obj()] = name
				}
			}
		}
	}
	listings := Listings{}
	for _, pkg := range public {
		l := lister{module: module, pkg: pkg, homes: homes, imports: map[string]string{}, hiddenNames: map[*types.TypeName]string{}}
		listings[pkg.Path()] = l.list()
	}
	return listings
}

func within(module string, pkg *types.Package) bool {
	return pkg != nil && strings.HasPrefix(pkg.Path()+"/", module+"/")
}

// passesParameters tells an alias of a generic type from an alias of one of its instances.
func passesParameters(name *types.TypeName, named *types.Named) bool {
	alias, isAlias := name.Type().(*types.Alias)
	return !isAlias || slices.EqualFunc(slices.Collect(named.TypeArgs().Types()), slices.Collect(alias.TypeParams().TypeParams()),
		func(argument types.Type, parameter *types.TypeParam) bool { return argument == parameter })
}

func exported(pkg *types.Package) (objects []types.Object) {
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			objects = append(objects, pkg.Scope().Lookup(name))
		}
	}
	return objects
}

// lister writes one package's listing.
type lister struct {
	module string
	pkg    *types.Package
	// homes holds the public name of each of the module's types that has one.
	homes map[*types.TypeName]*types.TypeName
	// imports holds the name that the listing imports each path as.
	imports map[string]string
	// hidden types can be reached, but not named, from outside the module.
	hidden      []*types.TypeName
	hiddenNames map[*types.TypeName]string
	body        strings.Builder
}

func (l *lister) printf(format string, args ...any) { fmt.Fprintf(&l.body, format, args...) }

func (l *lister) list() string {
	for _, object := range exported(l.pkg) {
		l.declare(object)
	}
	// Declaring one may reach more.
	for i := 0; i < len(l.hidden); i++ {
		l.declareType(l.hiddenNames[l.hidden[i]], l.hidden[i].Type().(*types.Named))
	}
	text := fmt.Sprintf("package %s\n\n", l.pkg.Name())
	for _, imported := range slices.Sorted(maps.Keys(l.imports)) {
		name := l.imports[imported]
		if name == path.Base(imported) {
			name = ""
		}
		text += fmt.Sprintf("import %s %q\n", name, imported)
	}
	return string(must.Get(format.Source([]byte(text + l.body.String()))))
}

func (l *lister) declare(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		typeText := l.typeText(object.Type())
		if strings.HasPrefix(typeText, "untyped ") {
			typeText = ""
		}
		l.printf("\nconst %s %s = %s\n", object.Name(), typeText, literal(object))
	case *types.Var:
		l.printf("\nvar %s %s\n", object.Name(), l.typeText(object.Type()))
	case *types.Func:
		l.printf("\nfunc %s%s\n", object.Name(), l.signature(object))
	case *types.TypeName:
		if named, isNamed := types.Unalias(object.Type()).(*types.Named); isNamed && l.homes[named.Obj()] == object {
			l.declareType(object.Name(), named.Origin())
			return
		}
		alias := object.Type().(*types.Alias)
		l.printf("\ntype %s%s = %s\n", object.Name(), l.typeParameters(alias.TypeParams(), true), l.typeText(alias.Rhs()))
	}
}

// literal is exact, and of the constant's own kind.
func literal(c *types.Const) string {
	value := c.Val()
	switch basic := c.Type().Underlying().(*types.Basic); {
	case basic.Kind() == types.UntypedRune:
		r, _ := constant.Int64Val(value)
		return strconv.QuoteRune(rune(r))
	case basic.Info()&types.IsFloat != 0:
		numerator, denominator, isFraction := strings.Cut(value.ExactString(), "/")
		if isFraction {
			return numerator + ".0 / " + denominator
		} else if !strings.Contains(numerator, ".") {
			return numerator + ".0"
		}
	}
	return value.ExactString()
}

func (l *lister) declareType(name string, named *types.Named) {
	l.printf("\ntype %s%s ", name, l.typeParameters(named.TypeParams(), true))
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		l.declareFields(underlying)
	case *types.Interface:
		if !underlying.IsMethodSet() {
			l.printf("%s\n", l.typeText(underlying))
			break
		}
		l.printf("interface {\n")
		for method := range underlying.Methods() {
			l.printf("%s%s\n", method.Name(), l.signature(method))
		}
		l.printf("}\n")
	default:
		l.printf("%s\n", l.typeText(underlying))
	}
	byName := func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }
	for _, method := range slices.SortedFunc(named.Methods(), byName) {
		if !method.Exported() {
			continue
		}
		receiver := name + l.typeParameters(method.Signature().RecvTypeParams(), false)
		if _, isPointer := method.Signature().Recv().Type().(*types.Pointer); isPointer {
			receiver = "*" + receiver
		}
		l.printf("func (%s) %s%s\n", receiver, method.Name(), l.signature(method))
	}
}

func (l *lister) declareFields(fields *types.Struct) {
	l.printf("struct {\n")
	var private string
	for i := range fields.NumFields() {
		field, tag := fields.Field(i), fields.Tag(i)
		if tag != "" {
			tag = fmt.Sprintf("%#q", tag)
		}
		switch {
		case field.Embedded():
			l.printf("%s %s\n", l.typeText(field.Type()), tag)
		case field.Exported():
			l.printf("%s %s %s\n", field.Name(), l.typeText(field.Type()), tag)
		case !types.Comparable(field.Type()):
			private = "_ func() // private fields, which rule out ==\n"
		case private == "":
			private = "_ int // private fields\n"
		}
	}
	l.printf("%s}\n", private)
}

func (l *lister) typeParameters(list *types.TypeParamList, withConstraints bool) string {
	var parameters []string
	for parameter := range list.TypeParams() {
		text := parameter.Obj().Name()
		if withConstraints {
			text += " " + l.typeText(parameter.Constraint())
		}
		parameters = append(parameters, text)
	}
	if parameters == nil {
		return ""
	}
	return "[" + strings.Join(parameters, ", ") + "]"
}

func (l *lister) typeText(t types.Type) string {
	return l.renamed(func(text *bytes.Buffer, qualify types.Qualifier) { types.WriteType(text, t, qualify) })
}

func (l *lister) signature(f *types.Func) string {
	return l.renamed(func(text *bytes.Buffer, qualify types.Qualifier) { types.WriteSignature(text, f.Signature(), qualify) })
}

var markedName = regexp.MustCompile(`\x00([^\x00]*)\x00\.([\pL\pN_]+)`)

// renamed lets go/types do the printing, and then changes the names of types, for which it has no hook.
func (l *lister) renamed(write func(*bytes.Buffer, types.Qualifier)) string {
	var text bytes.Buffer
	scopes := map[string]*types.Scope{}
	write(&text, func(pkg *types.Package) string {
		scopes[pkg.Path()] = pkg.Scope()
		return "\x00" + pkg.Path() + "\x00"
	})
	return markedName.ReplaceAllStringFunc(text.String(), func(marked string) string {
		parts := markedName.FindStringSubmatch(marked)
		return l.nameOf(scopes[parts[1]].Lookup(parts[2]).(*types.TypeName))
	})
}

func (l *lister) nameOf(name *types.TypeName) string {
	if !within(l.module, name.Pkg()) {
		return l.qualified(name)
	}
	if name.IsAlias() {
		target := types.Unalias(name.Type())
		if named, isNamed := target.(*types.Named); isNamed && passesParameters(name, named) && named.Obj().Pkg() != nil {
			return l.nameOf(named.Obj())
		}
		return l.typeText(target)
	}
	if home := l.homes[name]; home != nil {
		return l.qualified(home)
	}
	if l.hiddenNames[name] == "" {
		l.hiddenNames[name] = unused("hidden"+strings.ToUpper(name.Name()[:1])+name.Name()[1:], l.hiddenNames)
		l.hidden = append(l.hidden, name)
	}
	return l.hiddenNames[name]
}

func (l *lister) qualified(name *types.TypeName) string {
	pkg := name.Pkg()
	if pkg == l.pkg {
		return name.Name()
	}
	if l.imports[pkg.Path()] == "" {
		l.imports[pkg.Path()] = unused(pkg.Name(), l.imports)
	}
	return l.imports[pkg.Path()] + "." + name.Name()
}

func unused[Key comparable](name string, taken map[Key]string) string {
	for slices.Contains(slices.Collect(maps.Values(taken)), name) {
		name += "_"
	}
	return name
}
