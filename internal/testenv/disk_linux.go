package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const onSmallDisk = "POSTERN_TEST_SMALL_DISK"

// OnSmallDisk runs a top-level test with a folder that is a file system of size bytes. Mounting the file system needs a
// namespace, so the test runs again in a new process.
func OnSmallDisk(t *testing.T, size int, test func(dir string)) {
	t.Helper()
	if os.Getenv(onSmallDisk) != "" {
		dir := t.TempDir()
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
			t.Skip(err)
		}
		t.Cleanup(func() { Check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
		test(dir)
		return
	}
	//nolint:gosec // This test's own binary.
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), onSmallDisk+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := again.CombinedOutput()
	switch {
	case again.Process == nil || strings.Contains(string(output), "--- SKIP"):
		Skip(t, fmt.Sprintf("this system does not let a user mount a file system: %v %s", err, output))
	case err != nil || !strings.Contains(string(output), "--- PASS"):
		t.Fatalf("%v\n%s", err, output)
	}
}

// FillDisk takes all the free space of a small disk, until the function that it returns is called.
func FillDisk(t testing.TB, dir string) (free func()) {
	t.Helper()
	file := Must(os.Create(filepath.Join(dir, "filler")))(t)
	var err error
	for block := make([]byte, 4096); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	Check(t, file.Close())
	return func() { Check(t, os.Remove(file.Name())) }
}
