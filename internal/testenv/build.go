package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Build compiles the package under test as it ships, without cgo or the race
// detector, and returns the program's path in dir.
func Build(dir string) (string, error) {
	program := filepath.Join(dir, "program")
	build := exec.CommandContext(context.Background(), "go", "build", "-o", program, ".") //nolint:gosec // Our own path.
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return program, nil
}
