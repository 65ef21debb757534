// Package checkout builds the programs of the root module for tests that run them.
package checkout

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// Root is the checkout's folder, as seen from a package of tests such as test/e2e.
const Root = "../.."

// programsVariable names the folder of built programs. A test that runs itself
// again in a new process inherits it, and so builds nothing.
const programsVariable = "POSTERN_TEST_PROGRAMS"

// Main builds the packages, such as "cmd/postern", and runs the tests. Call it from TestMain.
func Main(m *testing.M, packages ...string) {
	if os.Getenv(programsVariable) != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "postern-programs")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for _, pkg := range packages {
		if _, err := Build(Root, pkg, dir); err != nil {
			panic(err)
		}
	}
	if err := os.Setenv(programsVariable, dir); err != nil {
		panic(err)
	}
	m.Run()
}

// Program returns the path of a program that Main has built, such as "postern".
func Program(t testing.TB, name string) string {
	t.Helper()
	Watch(t)
	return filepath.Join(os.Getenv(programsVariable), name)
}

// Build compiles a package of the module in the folder source, and returns the program's
// path in dir. The program is as it ships: it has that module's own dependencies, no cgo
// and no race detector.
func Build(source, pkg, dir string, flags ...string) (string, error) {
	program := filepath.Join(dir, filepath.Base(pkg))
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", program}, flags, []string{"./" + pkg})
	build := exec.CommandContext(context.Background(), "go", args...) //nolint:gosec // The test's own arguments.
	build.Dir = source
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return program, nil
}

// Watch makes "go test" forget a cached pass when any file of the checkout changes. Call it
// from a test that builds or reads files outside this module. TestMain is too early.
func Watch(t testing.TB) {
	t.Helper()
	testenv.Check(t, statCheckout())
}

// The go command records the files that a test looks at, but it ignores a path that does
// not begin with the test's module. So these paths keep their "..", which filepath.Join
// would remove.
var statCheckout = sync.OnceValue(func() error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(here+"/"+Root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		_, _ = os.Stat(here + "/" + Root + "/" + path) // A file that has just gone is recorded too.
		return nil
	})
})
