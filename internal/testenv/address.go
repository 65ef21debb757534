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

// FreeAddress reserves a loopback address for a server that must be told one, or
// must come back on the same one. The port is below those that the system hands
// out, and a lock keeps other tests off it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := strconv.Itoa(20000 + rand.IntN(2000))
		lock := flock.New(filepath.Join(os.TempDir(), "postern-test-port-"+port))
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
