package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

// storeSite returns a running gateway that has acknowledged three events, and its store's path.
func storeSite(t *testing.T) (s *site.Site, path string) {
	t.Helper()
	s = site.New(t)
	path = filepath.Join(s.Dir, "data", "inbox.db")
	s.Configure(nil, "store: "+path)
	s.Env = []string{"TMPDIR=" + s.Dir}
	s.Start("serve")
	for n := range 3 {
		s.Post(site.Event(n)).Want(t, http.StatusOK, "ok")
	}
	return s, path
}

// replace puts a copy of a file in its place.
func replace(path string) error {
	content, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path+".new", content, 0o600) //nolint:gosec // The test's own folder.
	}
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func TestStoreTakenAwayWhileRunning(t *testing.T) {
	for name, take := range map[string]func(path string) error{
		"database deleted":  os.Remove,
		"database replaced": replace,
		"WAL deleted":       func(path string) error { return os.Remove(path + "-wal") },
		"WAL replaced":      func(path string) error { return replace(path + "-wal") },
		"folder deleted":    func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, path := storeSite(t)
			testenv.Check(t, take(path))
			if got, ready := s.Post(site.Event(3)), s.Get("/readyz"); got.Status != http.StatusServiceUnavailable ||
				ready.Status != got.Status {
				t.Fatalf("an event got %d and /readyz %d, want 503", got.Status, ready.Status)
			}

			// Following the advice in the log brings back every event.
			advice := regexp.MustCompile(`events are safe in the database file|events are saved in (\S+),`)
			testenv.Eventually(t, "the advice", func() bool { return advice.MatchString(s.Output.String()) })
			s.Stop(syscall.SIGTERM)
			if saved := advice.FindStringSubmatch(s.Output.String())[1]; saved != "" {
				testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
				testenv.Check(t, os.RemoveAll(path+"-wal"))
				testenv.Check(t, os.RemoveAll(path+"-shm"))
				testenv.Check(t, os.Rename(saved, path))
			}
			s.Start("serve")
			for n := range 3 {
				s.Post(site.Event(n)).Want(t, http.StatusOK, "duplicate")
			}
			s.Post(site.Event(3)).Want(t, http.StatusOK, "ok")
		})
	}
}

// A supervisor may restart Postern before anyone has read the log.
func TestRescuedFileIsNamedAfterARestart(t *testing.T) {
	t.Parallel()
	s, path := storeSite(t)
	testenv.Check(t, os.Remove(path))
	s.Post(site.Event(3))
	s.AwaitOutput("events are saved in")
	s.Stop(syscall.SIGTERM)
	s.Start("serve")
	s.Await("store_lost_commits(?s:.*)"+regexp.QuoteMeta(path+".rescued-"), "alerts list")
}

func TestStoreEmptiedWhileRunning(t *testing.T) {
	for name, suffix := range map[string]string{"database": "", "WAL": "-wal"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, path := storeSite(t)
			testenv.Check(t, os.Truncate(path+suffix, 0))
			testenv.Eventually(t, "a red /readyz", func() bool { return s.Get("/readyz").Status == http.StatusServiceUnavailable })
			if got := s.Post(site.Event(3)); got.Status != http.StatusServiceUnavailable {
				t.Errorf("an event got %+v", got)
			}
			s.AwaitOutput("was emptied or overwritten")
		})
	}
}

func TestEmptiedStoreIsRefused(t *testing.T) {
	t.Parallel()
	s, path := storeSite(t)
	s.Stop(syscall.SIGTERM)
	testenv.Check(t, os.Truncate(path, 0))
	for range 2 {
		testenv.Contains(t, s.Run(1, "", "serve"), "the file is empty", "put a backup in its place", "deleting "+path)
	}
	testenv.Check(t, os.Remove(path))
	s.Start("serve")
	s.Post(site.Event(0)).Want(t, http.StatusOK, "ok")
}

func TestLossIsReportedAtStart(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(path string) error
		want   string
	}{
		"nothing": {func(string) error { return nil }, ""},
		"a bit of the WAL": {func(path string) error {
			wal, err := os.ReadFile(path + "-wal")
			if err != nil {
				return err
			}
			wal[1000] ^= 1
			return os.WriteFile(path+"-wal", wal, 0o600) //nolint:gosec // The test's own folder.
		}, "its WAL was damaged or missing"},
		"the WAL":      {func(path string) error { return os.Remove(path + "-wal") }, "its WAL was damaged or missing"},
		"the database": {os.Remove, "Its file was missing at start"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, path := storeSite(t)
			ids := func() []string {
				return regexp.MustCompile(`msg_\w+`).FindAllString(s.Run(0, "", "events list"), -1)
			}
			before := ids()
			s.Stop(syscall.SIGKILL)
			testenv.Check(t, c.damage(path))
			s.Start("serve")
			if c.want != "" {
				s.Await("store_lost_commits(?s:.*)"+c.want, "alerts list")
				for n := range 3 {
					s.Post(site.Event(n))
				}
				if after := ids(); len(after) != 3 || !slices.Equal(after, before) {
					t.Errorf("the ids were %v, and those of the resent events are %v", before, after)
				}
				return
			}
			s.Post(site.Event(0)).Want(t, http.StatusOK, "duplicate")
			testenv.Eventually(t, "a round of alerts", func() bool {
				return strings.Contains(s.Get("/metrics").Body,
					"postern_alerts_firing")
			})
			testenv.Contains(t, s.Run(0, "", "alerts list"), "No alerts")
		})
	}
}
