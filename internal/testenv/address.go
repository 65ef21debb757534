package testenv

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/gofrs/flock"
)

// FreeAddress reserves a loopback address for a server that needs a fixed one, for example to restart on it. The port
// is below the system's ephemeral range, and a lock file keeps other tests from using it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	// A lock file is never removed, since another test may have it open. There are at most 2000.
	locks := filepath.Join(os.TempDir(), "postern-test-ports")
	Check(t, os.MkdirAll(locks, 0o700))
	_ = os.Chmod(locks, os.ModeSticky|0o777) // All users share the folder. This fails if another user made it.
	for range 1000 {
		port := strconv.Itoa(20000 + rand.IntN(2000))
		lock := flock.New(filepath.Join(locks, port))
		if locked, _ := lock.TryLock(); !locked {
			continue
		}
		t.Cleanup(func() { _ = lock.Close() })
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port); err == nil {
			Check(t, listener.Close())
			return "127.0.0.1:" + port
		}
	}
	t.Fatal("no free port")
	return ""
}
