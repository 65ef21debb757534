package gateway_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

func (r *rig) savedLog() api.SavedLog {
	return api.SavedLog{Records: ask[api.Audit](r, "GET audit").Records}
}

func (r *rig) repeatLog(log api.SavedLog) api.Repetition {
	r.t.Helper()
	return testenv.Must(r.admin().RepeatLog(r.t.Context(), nil, log))(r.t)
}

// backUp returns a function that stops the gateway, restores its SQLite store as it is now, and starts it again.
func (r *rig) backUp() (restore func()) {
	backup := r.adminDo(http.MethodGet, "/api/v1/backup", bearer(r.Token().Reveal()), "").Body
	return func() {
		r.stop()
		testenv.Check(r.t, os.WriteFile(filepath.Join(filepath.Dir(r.file), "postern.db"), []byte(backup), 0o600))
		r.run()
		r.fires("store_restored")
	}
}

func TestRepeatLosesNoUndeliveredEvent(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, pulledWith("")))
	r.accepts(paidBy(ann, "e1", "p1", "1"))
	restore := r.backUp()
	r.settles("ack", r.leases("", 1)...)
	ask[api.Erasure](r, "POST events/erase?payment=p1")
	log := r.savedLog()
	restore()

	if first := r.repeatLog(log); first.Complete || first.Count(api.StepFailed) == 0 || len(r.event("e1").Body) == 0 {
		t.Fatalf("while the event is pending, the repeat is %+v", first)
	}
	r.settles("ack", r.leases("", 1)...)
	r.accepts(strings.Replace(paidBy(bob, "e2", "p1", "1"), `"paid"`, `"refunded"`, 1))
	if second := r.repeatLog(log); !second.Complete || len(r.event("e1").Body) > 0 || len(r.event("e2").Body) == 0 {
		t.Errorf("the repeat must erase only the event that came before the erasure, and is %+v", second)
	}
	r.resolves("store_restored")
}

func TestClientKeyIsRetiredAgain(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys)+apiAt(mirror(t)))
	key := ask[api.Keys](r, "GET keys?api=payouts").Keys[0]
	restore := r.backUp()
	ask[api.Result](r, "POST keys/retire?force=true&api=payouts&client="+key.Client+"&id="+key.ID)
	log := r.savedLog()
	restore()
	if got := r.repeatLog(log); got.Count(api.StepRepeated) != 1 || ask[api.Keys](r, "GET keys?api=payouts").Keys[0].State != "retired" {
		t.Errorf("the repeat is %+v", got)
	}
}

func TestRestoreIsDismissedInTheConsole(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	r.backUp()()
	page := "/alerts/" + r.fires("store_restored").ID
	testenv.Contains(t, r.visit(r.signIn(r.Token().Reveal()), http.MethodGet, page).Body, "postern audit repeat FILE", "End the alert")
	r.openConsole()("/audit/dismiss-restore", map[string][]string{"reason": {"a new server"}, "back": {page}})
	r.resolves("store_restored")
	r.audited("action=restore", "restore.notice", "restore.dismiss")
}

func TestFailoverIsARestoreOnlyIfItLosesAuditRecords(t *testing.T) {
	t.Parallel()
	for name, isClean := range map[string]bool{"clean": true, "lagging": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			r := start(t, p.setting()+source("provider: generic", keys))
			if !isClean {
				p.lag()
			}
			ask[api.Result](r, "POST keys/retire?force=true&source=shop&id=v1")
			if isClean {
				p.lag()
			}
			p.failOver()
			standby := testenv.Connect(t, strings.Replace(p.url, p.primary.Address, p.standby.Address, 1))
			noticed := false
			testenv.Eventually(t, "the node to see the new timeline", func() (seen bool) {
				testenv.Check(t, standby.QueryRowContext(t.Context(), `
					SELECT timeline = '00000002', EXISTS (SELECT 1 FROM postern.restores) FROM postern.origin`).Scan(&seen, &noticed))
				return seen && (isClean || noticed)
			})
			if isClean && noticed {
				t.Error("a clean failover was taken for a restore")
			}
		})
	}
}
