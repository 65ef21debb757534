package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

const withMounts = "POSTERN_TEST_MOUNTS"

// RerunWithMounts runs the tests again in a process whose mounts nobody else sees, and exits with its status. It returns
// in that process, and where the system allows no such process. Call it first in TestMain.
func RerunWithMounts() {
	if os.Getenv(withMounts) != "" {
		return
	}
	again := exec.CommandContext(context.Background(), os.Args[0], os.Args[1:]...) //nolint:gosec // This test's own binary.
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), withMounts+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		// The user keeps their own id, because PostgreSQL refuses to run as root.
		const capSysAdmin = 21
		again.SysProcAttr.Cloneflags, again.SysProcAttr.AmbientCaps = syscall.CLONE_NEWUSER, []uintptr{capSysAdmin}
		again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
		again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	}
	runtime.LockOSThread() // Pdeathsig is sent when the thread ends that has started the process.
	if again.Start() == nil {
		_ = again.Wait() // Its state says the same.
		os.Exit(again.ProcessState.ExitCode())
	}
	runtime.UnlockOSThread()
}

// A Disk is a file system in memory, which can be made full at any size.
type Disk struct {
	Dir string
	t   testing.TB
}

// roomy is the size of a disk that is not full. Only what is written takes memory.
const roomy = "size=75%"

// NewDisk returns nil unless [RerunWithMounts] has worked and this system lets the test mount a file system.
func NewDisk(t testing.TB) *Disk {
	t.Helper()
	if os.Getenv(withMounts) == "" {
		return nil
	}
	d := &Disk{Dir: serverDir(t), t: t}
	if syscall.Mount("tmpfs", d.Dir, "tmpfs", 0, roomy) != nil {
		return nil
	}
	t.Cleanup(func() { Check(t, syscall.Unmount(d.Dir, syscall.MNT_DETACH)) })
	return d
}

// Fill shrinks the disk to a little more than it holds, and takes the rest. That lasts until free is called.
func (d *Disk) Fill() (free func()) {
	d.t.Helper()
	resize := func(size string) error { return syscall.Mount("", d.Dir, "", syscall.MS_REMOUNT, size) }
	Eventually(d.t, "the disk to shrink", func() bool {
		var s syscall.Statfs_t
		Check(d.t, syscall.Statfs(d.Dir, &s))
		err := resize(fmt.Sprint("nr_blocks=", s.Blocks-s.Bfree+256))
		if !errors.Is(err, syscall.EINVAL) { // More has been written meanwhile.
			Check(d.t, err)
		}
		return err == nil
	})
	remove := FillDisk(d.t, d.Dir)
	return func() {
		Check(d.t, resize(roomy))
		remove()
	}
}
