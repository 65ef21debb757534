// Package testenv has helpers for tests: real servers, assertions and waiting.
package testenv

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Program returns the path of a program, or skips the test if the program is missing. Under "make test", which installs
// the programs, it fails the test instead.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("POSTERN_TEST_STRICT") != "" {
		t.Fatalf("%s is missing; add it to tools/install-test-programs", name)
	}
	if err != nil {
		Skip(t, name+` is not installed; "make test" installs it`)
	}
	return path
}

// logServer says which server a test has started. tools/test-versions reads these lines.
func logServer(t testing.TB, version string) {
	test, _, _ := strings.Cut(t.Name(), "/")
	t.Log(test, "started", version)
}

// Skip skips a test, and says so on the terminal: without -v, go test shows nothing that a passing package prints.
func Skip(t testing.TB, why string) {
	t.Helper()
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = terminal.WriteString("skipped " + t.Name() + ": " + why + "\n")
		_ = terminal.Close()
	}
	t.Skip(why)
}

// Vectors returns a file of third-party test vectors. We may not publish those, so they are read from a folder beside
// the checkout. The test is skipped if the file is not there.
func Vectors(t testing.TB, name string) []byte {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	text, err := os.ReadFile(filepath.Join(here, "../../../../shared/providers", name))
	if errors.Is(err, fs.ErrNotExist) {
		Skip(t, "the external vectors are not beside this checkout")
	}
	Check(t, err)
	return text
}

// Eventually waits until done returns true. Its time limit only ends a hung test, and asserts nothing about speed.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for wait := time.Millisecond; !done(); wait = min(2*wait, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(wait)
	}
}

// Must returns a call's result, and fails the test if the call returned an error. Write Must(call())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Generated checks that a file holds what the code would generate now. Under
// "make docs" it writes the file instead.
func Generated(t testing.TB, file, want string) {
	t.Helper()
	if os.Getenv("POSTERN_GENERATE") != "" {
		Check(t, os.WriteFile(file, []byte(want), 0o600))
	}
	if string(Must(os.ReadFile(file))(t)) != want {
		t.Errorf(`%s is out of date; run "make docs"`, file)
	}
}
