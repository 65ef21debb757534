package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

func paymentEvent(n int, customer string) string {
	return fmt.Sprintf(`{"id":"evt_%d","type":"payment_intent.succeeded","livemode":true,"data":{"object":{"id":"pi_%[1]d",`+
		`"status":"succeeded","amount":2000,"amount_received":2000,"currency":"usd","metadata":{"order_id":"A%[1]d"},`+
		`"receipt_email":%q}}}`, n, customer)
}

// asPowerShellSaves returns a text in UTF-16, with a byte order mark and CRLF.
func asPowerShellSaves(text string) string {
	var saved []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
		saved = append(saved, byte(unit&0xff), byte(unit>>8))
	}
	return string(saved)
}

// A restorable is a kind of store with a way to back it up. The gateway runs during backUp, and not during restore.
type restorable struct {
	store  string
	backUp func()
	// restore returns the setting store.
	restore func() string
	sign    string
}

func restorables() map[string]func(*site.Site) restorable {
	return map[string]func(*site.Site) restorable{
		"a backup on a new machine": func(s *site.Site) restorable {
			return restorable{"old/postern.db", func() { s.Run(0, "", "backup new.db") }, func() string { return "new.db" }, "is a backup"}
		},
		"a copy of the file": func(s *site.Site) restorable {
			var saved []byte
			return restorable{"postern.db", func() {
				s.Stop(syscall.SIGTERM)
				saved = testenv.Must(os.ReadFile(filepath.Join(s.Dir, "postern.db")))(s.T)
				s.Start("serve")
			}, func() string {
				s.Write("postern.db", string(saved))
				return "postern.db"
			}, ".lock file"}
		},
		"a dump": func(s *site.Site) restorable {
			server := testenv.NewPostgres(s.T)
			url, dump := server.Database(s.T), []byte(nil)
			return restorable{url, func() { dump = server.Dump(url) }, func() string {
				server.Restore(url, dump)
				return url
			}, "from a dump"}
		},
		"a point in time": func(s *site.Site) restorable {
			server := testenv.NewPostgres(s.T)
			url, recovered := server.Database(s.T), server
			return restorable{url, func() {
				testenv.Eventually(s.T, "the timeline to be noted", func() (noted bool) {
					testenv.Check(s.T, testenv.Connect(s.T, url).QueryRowContext(s.T.Context(),
						`SELECT timeline <> '' FROM postern.origin`).Scan(&noted))
					return noted
				})
				recovered = server.RecoveredCopy()
			}, func() string { return strings.Replace(url, server.Address, recovered.Address, 1) }, "point in time"}
		},
	}
}

func TestRestoreIsNoticedAndRepeated(t *testing.T) {
	t.Parallel()
	for name, prepare := range restorables() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			testRestore(s, prepare(s))
		})
	}
}

func testRestore(s *site.Site, r restorable) {
	t := s.T
	const settings = site.MasterKey + "\nadmin_token: the-token-of-the-operator\nstore: "
	signedBy := func(secret string, n int) int {
		return s.PostAs(site.Sign(secret, 0, site.Event(n)), site.Event(n)).Status
	}
	s.Configure(nil, settings+r.store)
	s.Start("serve")
	for n, customer := range []string{"ann@a.example", "bob@b.example", "cy@c.example"} {
		s.Post(paymentEvent(n, customer)).Want(t, http.StatusOK, "ok")
	}
	s.Run(0, "whsec_2", "keys add --source stripe --id v2")
	s.Write("old.jsonl", s.Run(0, "", "audit list --json"))
	s.Run(0, "", "sources pause stripe")
	r.backUp()

	s.Run(0, "", "keys retire --id v1 --source stripe --force")
	s.Run(0, "whsec_3", "keys rotate --source stripe --id v3 --grace 1h")
	s.Run(0, "whsec_4", "keys add --source stripe --id v4")
	s.Run(0, "", "keys retire --id v4 --source stripe --force")
	s.Run(0, "", "events erase evt_0")
	testenv.Contains(t, s.Run(2, "", "events erase --order A1"), "Would erase 1 event,", "--yes")
	s.Run(0, "", "events erase --order A1 --yes")
	log := s.Run(0, "", "audit list --json")
	s.Write("audit.jsonl", asPowerShellSaves(log))
	s.Write("cut.jsonl", log[:len(log)-20])
	if strings.Contains(log, "restore.notice") {
		t.Fatalf("a restore was noticed too early:\n%s", log)
	}
	s.Stop(syscall.SIGTERM)

	s.Configure(nil, settings+r.restore())
	s.Start("serve")
	testenv.Contains(t, s.Await("store_restored", "alerts list"), r.sign, "may be valid again", "postern audit repeat FILE")
	s.Run(0, "whsec_other", "keys add --source stripe --id v4")
	testenv.Contains(t, s.Run(1, "", "audit repeat old.jsonl --yes"), "ends before the backup", "store_restored stays")
	testenv.Contains(t, s.Run(1, s.Run(0, "", "audit list --json"), "audit repeat - --yes"), "saved after the restore")
	testenv.Contains(t, s.Run(2, "", "audit repeat audit.jsonl"), "would repeat", "retire key v1", "end key v2", "--yes")
	if got := signedBy("whsec_1", 10); got != http.StatusOK {
		t.Fatalf("the restored key got %d before anything was repeated", got)
	}

	testenv.Contains(t, s.Run(1, "", "audit repeat cut.jsonl --yes"), "is cut off", "add key v3", "another secret")
	if retired, other := signedBy("whsec_1", 11), signedBy("whsec_other", 12); retired != 401 || other != http.StatusOK {
		t.Errorf("the retired key got %d, and the new key under a retired id got %d", retired, other)
	}
	if export := s.Run(0, "", "events export"); strings.Contains(export, "ann@") || strings.Contains(export, "bob@") ||
		!strings.Contains(export, "cy@") {
		t.Errorf("the export is %s", export)
	}
	testenv.Contains(t, s.Run(0, "", "audit list --action keys.end"), "key v2 ends at")

	// A second run must not undo what was decided since the first.
	s.Run(0, "", "keys extend --id v2 --source stripe --forever")
	testenv.Contains(t, s.Run(0, "", "audit repeat audit.jsonl --yes"), "Repeated 0 changes. The alert store_restored ends.")
	testenv.Eventually(t, "the alert to end", func() bool { return !strings.Contains(s.Run(0, "", "alerts list"), "store_restored") })
	s.Stop(syscall.SIGKILL)
	s.Start("serve")
	testenv.Contains(t, s.Run(0, "", "audit dismiss-restore --reason nothing"), "Nothing was changed")
}

func TestCopyIsNoRestoreButItsDumpIs(t *testing.T) {
	t.Parallel()
	s, server := site.New(t), testenv.NewPostgres(t)
	first, second := server.Database(t), server.Database(t)
	// An erasure looks for a restore before it returns.
	restoresAfterErasing := func(store string) string {
		s.Configure(nil, "admin_token: the-token-of-the-operator\nstore: "+store)
		s.Start("serve")
		defer s.Stop(syscall.SIGTERM)
		s.Post(site.Event(1))
		s.Run(0, "", "events erase evt_1")
		return s.Run(0, "", "audit list --json --action restore")
	}
	restoresAfterErasing("postern.db")
	s.Run(0, "", "copy postern.db "+first)
	if records := restoresAfterErasing(first); records != "" {
		t.Errorf("the copy was taken for a restore: %s", records)
	}
	server.Restore(second, server.Dump(first))
	testenv.Contains(t, restoresAfterErasing(second), "from a dump")
}
