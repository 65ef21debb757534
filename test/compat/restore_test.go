package compat_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

// testOldBackup checks that a backup and an audit log of a released binary are recognised and repeated, and that an
// upgrade is no restore, but removes what that binary's erasures have left in the file.
func testOldBackup(t *testing.T, released string) {
	s := site.New(t)
	today := s.Binary
	hasCards := func(file string) bool {
		return strings.Contains(string(testenv.Must(os.ReadFile(filepath.Join(s.Dir, file)))(t)), "CARD-")
	}
	s.Binary = released
	s.Configure(nil, site.MasterKey+"\nstore: live.db")
	s.Start("serve")
	const events = 16
	for n := range events {
		s.Post(fmt.Sprintf(`{"id":"evt_%d","type":"t","card":%q}`, n, strings.Repeat("CARD-", 60))).Want(t, http.StatusOK, "ok")
	}
	s.Run(0, "whsec_2", "keys add --source stripe --id v2")
	s.Run(0, "", "backup old.db")
	s.Run(0, "whsec_3", "keys rotate --source stripe --id v3")
	s.Run(0, "", "keys retire --source stripe --id v1 --force")
	for n := range events {
		s.Run(0, "", fmt.Sprintf("events erase evt_%d", n))
	}
	s.Write("audit.jsonl", s.Run(0, "", "audit list --json"))
	s.Run(0, "", "backup before-the-upgrade.db")
	s.Stop(syscall.SIGTERM)
	if !hasCards("live.db") {
		t.Fatal("the released binary has left nothing to wipe")
	}

	s.Binary = today
	s.Start("serve")
	testenv.Eventually(t, "the wipe", func() bool { return !hasCards("live.db") })
	if records := s.Run(0, "", "audit list --json --action restore"); records != "" {
		t.Errorf("the upgrade was taken for a restore: %s", records)
	}
	s.Stop(syscall.SIGTERM)

	s.Configure(nil, site.MasterKey+"\nstore: old.db")
	s.Start("serve")
	testenv.Contains(t, s.Run(0, "", "audit repeat audit.jsonl --yes"),
		"retire key v1", "end key v2", "add key v3", "Repeated 18 changes. The alert store_restored ends.")
	if got := s.Post(site.Event(99)).Status; got != http.StatusUnauthorized || hasCards("old.db") {
		t.Errorf("the retired key got %d; the erased text is in the file: %t", got, hasCards("old.db"))
	}
}
