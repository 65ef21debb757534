package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// ErrNoCommit is the error of BuildRelease in a shallow clone or a source archive.
var ErrNoCommit = errors.New("this checkout lacks the released commit")

// ReleasedCommits lists the commits that have been released, oldest first.
func ReleasedCommits(t testing.TB) []string {
	Watch(t)
	var commits []string
	for line := range strings.Lines(string(testenv.Must(os.ReadFile(Root + "/tools/released-commits"))(t))) {
		if !strings.HasPrefix(line, "#") {
			commits = append(commits, strings.Fields(line)...)
		}
	}
	if len(commits) == 0 {
		t.Fatal("tools/released-commits names no commit")
	}
	return commits
}

// BuildRelease returns the binary of a commit.
func BuildRelease(t testing.TB, commit string) (string, error) {
	run := func(program string, args ...string) ([]byte, error) {
		command := exec.CommandContext(t.Context(), program, args...) //nolint:gosec // The test's own arguments.
		command.Dir = Root
		return command.CombinedOutput()
	}
	if _, err := run("git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return "", fmt.Errorf("%w %s; use a full git clone", ErrNoCommit, commit)
	}
	// Go keeps what it has compiled by folder, so the source stays in one place for all tests.
	kept := filepath.Join(testenv.Must(os.UserCacheDir())(t), "postern-test-releases")
	testenv.Check(t, os.MkdirAll(kept, 0o700))
	source := testenv.Must(os.MkdirTemp(kept, "new"))(t) //nolint:usetesting // It must be on the same disk.
	defer func() { testenv.Check(t, os.RemoveAll(source)) }()
	archive := filepath.Join(t.TempDir(), "source.tar")
	if output, err := run("git", "archive", "-o", archive, commit); err != nil {
		return "", fmt.Errorf("git archive: %w\n%s", err, output)
	}
	if output, err := run("tar", "-xf", archive, "-C", source); err != nil {
		return "", fmt.Errorf("tar: %w\n%s", err, output)
	}
	if err := os.Rename(source, filepath.Join(kept, commit)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return Build(filepath.Join(kept, commit), "cmd/postern", t.TempDir())
}
