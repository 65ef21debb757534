package main_test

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
)

// storeSite returns a running gateway that has acknowledged three events, and its store's path.
func storeSite(t *testing.T) (s *site, path string) {
	t.Helper()
	s = newSite(t)
	path = filepath.Join(s.dir, "data", "inbox.db")
	s.configure(nil, "store: "+path)
	s.env = []string{"TMPDIR=" + s.dir}
	s.start("serve")
	for n := range 3 {
		s.post(event(n)).Want(t, http.StatusOK, "ok")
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
			if got, ready := s.post(event(3)), s.get("/readyz"); got.Status != http.StatusServiceUnavailable || ready.Status != got.Status {
				t.Fatalf("an event got %d and /readyz %d, want 503", got.Status, ready.Status)
			}

			// Following the advice in the log brings back every event.
			advice := regexp.MustCompile(`events are safe in the database file|events are saved in (\S+),`)
			testenv.Eventually(t, "the advice", func() bool { return advice.MatchString(s.output.String()) })
			s.stop(syscall.SIGTERM)
			if saved := advice.FindStringSubmatch(s.output.String())[1]; saved != "" {
				testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
				testenv.Check(t, os.RemoveAll(path+"-wal"))
				testenv.Check(t, os.RemoveAll(path+"-shm"))
				testenv.Check(t, os.Rename(saved, path))
			}
			s.start("serve")
			for n := range 3 {
				s.post(event(n)).Want(t, http.StatusOK, "duplicate")
			}
			s.post(event(3)).Want(t, http.StatusOK, "ok")
		})
	}
}

func TestStoreEmptiedWhileRunning(t *testing.T) {
	for name, suffix := range map[string]string{"database": "", "WAL": "-wal"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, path := storeSite(t)
			testenv.Check(t, os.Truncate(path+suffix, 0))
			testenv.Eventually(t, "a red /readyz", func() bool { return s.get("/readyz").Status == http.StatusServiceUnavailable })
			if got := s.post(event(3)); got.Status != http.StatusServiceUnavailable {
				t.Errorf("an event got %+v", got)
			}
			s.awaitOutput("was emptied or overwritten")
		})
	}
}

func TestEmptiedStoreIsRefused(t *testing.T) {
	t.Parallel()
	s, path := storeSite(t)
	s.stop(syscall.SIGTERM)
	testenv.Check(t, os.Truncate(path, 0))
	for range 2 {
		testenv.Contains(t, s.run(1, "", "serve"), "the file is empty", "put a backup in its place", "deleting "+path)
	}
	testenv.Check(t, os.Remove(path))
	s.start("serve")
	s.post(event(0)).Want(t, http.StatusOK, "ok")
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
				return regexp.MustCompile(`msg_\w+`).FindAllString(s.run(0, "", "events list"), -1)
			}
			before := ids()
			s.stop(syscall.SIGKILL)
			testenv.Check(t, c.damage(path))
			s.start("serve")
			if c.want != "" {
				s.await("store_lost_commits(?s:.*)"+c.want, "alerts list")
				for n := range 3 {
					s.post(event(n))
				}
				if after := ids(); len(after) != 3 || !slices.Equal(after, before) {
					t.Errorf("the ids were %v, and those of the resent events are %v", before, after)
				}
				return
			}
			s.post(event(0)).Want(t, http.StatusOK, "duplicate")
			testenv.Eventually(t, "a round of alerts", func() bool { return strings.Contains(s.get("/metrics").Body, "postern_alerts_firing") })
			testenv.Contains(t, s.run(0, "", "alerts list"), "No alerts")
		})
	}
}
