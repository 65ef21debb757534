// Package compat_test checks that today's code keeps the promises of the released versions.
package compat_test

import (
	"errors"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

func TestMain(m *testing.M) { checkout.Main(m, "cmd/postern") }

// buildRelease returns the binary of a commit. It skips the test if the checkout lacks that commit.
func buildRelease(t *testing.T, commit string) string {
	program, err := checkout.BuildRelease(t, commit)
	if errors.Is(err, checkout.ErrNoCommit) {
		testenv.Skip(t, err.Error())
	}
	testenv.Check(t, err)
	return program
}
