package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

func TestBackupUnderLoadIsRestored(t *testing.T) {
	t.Parallel()
	s, app := site.New(t), apptest.New(t, nil)
	s.Configure(app, site.MasterKey)
	s.Start("serve")
	s.Run(0, "", "sources pause --source stripe")
	s.Run(0, "whsec_2", "keys add --source stripe --id v2")
	s.Secret = "whsec_2"
	var sent atomic.Int64
	var finish atomic.Bool
	var sender sync.WaitGroup
	sender.Go(func() {
		for !finish.Load() {
			if got := s.Post(site.Event(int(sent.Load()))); got.Status != http.StatusOK {
				t.Errorf("during the backup, an event got %d", got.Status)
			}
			sent.Add(1)
		}
	})
	testenv.Eventually(t, "load", func() bool { return sent.Load() > 100 })
	before := int(sent.Load())
	s.Run(0, "", "backup copy.db")
	finish.Store(true)
	sender.Wait()
	testenv.Contains(t, s.Run(2, "", "backup postern.db"), "exists and is left as it is")
	s.Stop(syscall.SIGKILL)

	// As docs/store.md says.
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(s.Dir, "postern.db*")))(t) {
		testenv.Check(t, os.Remove(file))
	}
	testenv.Check(t, os.Rename(filepath.Join(s.Dir, "copy.db"), filepath.Join(s.Dir, "postern.db")))
	s.Start("serve")
	restored := strings.Count(s.Run(0, "", "events list --json"), "\n")
	if restored < before {
		t.Fatalf("%d events were acknowledged before the backup, and it has %d", before, restored)
	}
	s.Post(site.Event(restored-1)).Want(t, http.StatusOK, "duplicate")
	s.Post(site.Event(restored)).Want(t, http.StatusOK, "ok")
	s.Run(0, "", "sources resume --source stripe")
	wantDelivered(t, app, restored+1)
}
