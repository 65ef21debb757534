//go:build linux

package torture

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

// No fault sets this machine's clock.

const (
	// clockVariable names the file of the offset, for a gateway that buildWithClock has built.
	clockVariable = "POSTERN_TEST_CLOCK"
	longestStep   = 3 * time.Hour
)

// buildWithClock builds the gateway with a changed package time. Go reads the clock without a system call or the C
// library, so nothing outside the process could change what it reads.
func buildWithClock(t *testing.T) string {
	root := testenv.Must(exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output())(t)
	dir, timeDir := t.TempDir(), filepath.Join(strings.TrimSpace(string(root)), "src", "time")
	source := string(testenv.Must(os.ReadFile(filepath.Join(timeDir, "time.go")))(t))
	changed := strings.ReplaceAll(source, ":= runtimeNow()", ":= steppedNow()")
	if changed == source {
		t.Fatal("time.Now has changed in this version of Go; adapt buildWithClock")
	}
	overlay := testenv.Must(json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(timeDir, "time.go"):   filepath.Join(dir, "time.go"),
		filepath.Join(timeDir, "offset.go"): testenv.Must(filepath.Abs("testdata/offset.go.txt"))(t),
	}}))(t)
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "time.go"), []byte(changed), 0o600))
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	return testenv.Must(checkout.Build(checkout.Root, "cmd/postern", dir, "-overlay", filepath.Join(dir, "overlay.json")))(t)
}

func (n *node) clockFile() string { return filepath.Join(n.dir, "clock") }

// setClock writes into the file, which running processes have mapped.
func (n *node) setClock(offset time.Duration) {
	file := testenv.Must(os.OpenFile(n.clockFile(), os.O_WRONLY|os.O_CREATE, 0o600))(n.t)
	testenv.Check(n.t, binary.Write(file, binary.NativeEndian, int64(offset.Seconds())))
	testenv.Check(n.t, file.Close())
}

// setPostgresClock changes the one function by which Postern reads the database's clock.
func (w *world) setPostgresClock(offset time.Duration) {
	testenv.Exec(w.t, w.inbox, fmt.Sprintf(`CREATE OR REPLACE FUNCTION postern.now() RETURNS bigint LANGUAGE plpgsql
		AS 'BEGIN RETURN floor(date_part(''epoch'', clock_timestamp()) * 1000) + (%d); END'`, offset.Milliseconds()))
}

// clockStep is within a signature's window, past the leases, or far past both.
func (d *dealer) clockStep() time.Duration {
	return []time.Duration{10 * time.Second, 2 * time.Minute, 20 * time.Minute, longestStep}[d.random.IntN(4)]
}

// stepClock steps a clock, and healing steps it the other way.
func (d *dealer) stepClock(offset time.Duration, set func(time.Duration)) (heal func()) {
	end := d.record.begin(&d.record.clockSteps)
	d.trace(fmt.Sprint("the step is ", offset))
	set(offset)
	return func() {
		set(0)
		end()
	}
}
