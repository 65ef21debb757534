package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Build compiles a program of this module as it ships, without cgo or the race
// detector, and returns its path in dir.
func Build(dir, pkg string) (string, error) {
	program := filepath.Join(dir, filepath.Base(pkg))
	build := exec.CommandContext(context.Background(), "go", "build", "-o", program, "github.com/postern/postern/"+pkg) //nolint:gosec // Our own path.
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return program, nil
}
