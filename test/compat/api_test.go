package compat_test

import (
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

const module = "github.com/postern/postern"

// tools/check-api cannot see a change inside an internal type. While users can reach no such
// type, that check is complete, and internal packages are free to move.
func TestExportedAPIReachesNoInternalType(t *testing.T) {
	t.Parallel()
	checkout.Watch(t)
	config := &packages.Config{Dir: checkout.Root, Mode: packages.NeedName | packages.NeedTypes}
	w := walker{t: t, seen: map[*types.Named]bool{}}
	for _, p := range testenv.Must(packages.Load(config, "./..."))(t) {
		if len(p.Errors) > 0 {
			t.Fatal(p.Errors)
		}
		if isInternal(p.PkgPath) || p.Name == "main" {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				w.walk(p.Name+"."+name, object.Type())
			}
		}
	}
	if len(w.seen) < 20 {
		t.Errorf("only %d types were found", len(w.seen))
	}
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

// A walker visits the types that a user can reach through exported names.
type walker struct {
	t    *testing.T
	seen map[*types.Named]bool
}

func (w walker) walk(path string, of types.Type) {
	switch of := types.Unalias(of).(type) {
	case *types.Named:
		w.walkNamed(path, of)
	case *types.Struct:
		for field := range of.Fields() {
			if field.Exported() || field.Embedded() {
				w.walk(path+"."+field.Name(), field.Type())
			}
		}
	case *types.Interface:
		w.walkMethods(path, of)
	case *types.Signature:
		w.walk(path, of.Params())
		w.walk(path, of.Results())
	case *types.Tuple:
		for variable := range of.Variables() {
			w.walk(path, variable.Type())
		}
	case *types.Map:
		w.walk(path, of.Key())
		w.walk(path, of.Elem())
	case interface{ Elem() types.Type }: // Pointers, slices, arrays and channels.
		w.walk(path, of.Elem())
	}
}

func (w walker) walkNamed(path string, of *types.Named) {
	for argument := range of.TypeArgs().Types() {
		w.walk(path, argument)
	}
	home := of.Obj().Pkg()
	if w.seen[of] || home == nil || !strings.HasPrefix(home.Path(), module) {
		return
	}
	w.seen[of] = true
	if isInternal(home.Path()) {
		w.t.Errorf("%s exposes %s; declare that type in a public package", path, of)
		return
	}
	w.walk(path, of.Underlying())
	w.walkMethods(path, types.NewPointer(of))
}

func (w walker) walkMethods(path string, of types.Type) {
	for method := range types.NewMethodSet(of).Methods() {
		if method.Obj().Exported() {
			w.walk(path+"."+method.Obj().Name(), method.Type())
		}
	}
}
