// Package compat_test checks that today's code keeps the promises of the released versions.
package compat_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

func TestMain(m *testing.M) { checkout.Main(m, "cmd/postern") }

func releasedCommits(t *testing.T) []string {
	checkout.Watch(t)
	var commits []string
	for line := range strings.Lines(string(testenv.Must(os.ReadFile(checkout.Root + "/tools/released-commits"))(t))) {
		if !strings.HasPrefix(line, "#") {
			commits = append(commits, strings.Fields(line)...)
		}
	}
	if len(commits) == 0 {
		t.Fatal("tools/released-commits names no commit")
	}
	return commits
}

// buildRelease returns the binary of a commit. It skips the test if the checkout lacks
// that commit, as a shallow clone or a source archive does.
func buildRelease(t *testing.T, commit string) string {
	run := func(program string, args ...string) ([]byte, error) {
		command := exec.CommandContext(t.Context(), program, args...) //nolint:gosec // The test's own arguments.
		command.Dir = checkout.Root
		return command.CombinedOutput()
	}
	if _, err := run("git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		testenv.Skip(t, "this checkout lacks the released commit "+commit+"; use a full git clone")
	}
	source := t.TempDir()
	archive := filepath.Join(t.TempDir(), "source.tar")
	if output, err := run("git", "archive", "-o", archive, commit); err != nil {
		t.Fatalf("git archive: %v\n%s", err, output)
	}
	if output, err := run("tar", "-xf", archive, "-C", source); err != nil {
		t.Fatalf("tar: %v\n%s", err, output)
	}
	return testenv.Must(checkout.Build(source, "cmd/postern", t.TempDir()))(t)
}
