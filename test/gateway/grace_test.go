package gateway_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

func TestKeysCostNoCallbacks(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"extending never shortens":       testExtendingNeverShortens,
		"the default grace":              testDefaultGrace,
		"expect is named":                testExpectIsNamed,
		"an expired key is named":        testExpiredKeyIsNamed,
		"an expired key is critical":     testExpiredKeyIsCritical,
		"groups":                         testGroups,
		"groups in the console":          testGroupsInTheConsole,
		"refusals are evidence":          testRefusalsAreEvidence,
		"kept requests are evidence":     testKeptRequestsAreEvidence,
		"an API's refusals are evidence": testAPIRefusalsAreEvidence,
	})
}

const oneDay = 24 * time.Hour

// key returns the first key that has that id.
func (r *rig) key(id string) api.Key {
	r.t.Helper()
	for _, k := range ask[api.Result](r, "GET keys").Keys {
		if k.ID == id {
			return k
		}
	}
	r.t.Fatalf("there is no key %s", id)
	return api.Key{}
}

// wantDaysLeft checks a key's end, to the nearest day.
func (r *rig) wantDaysLeft(id string, want int) {
	r.t.Helper()
	if left := time.Until(r.key(id).NotAfter); int(left.Round(oneDay)/oneDay) != want {
		r.t.Fatalf("key %s has %s left, want %d days", id, left, want)
	}
}

func inDays(days int) string {
	return time.Now().Add(time.Duration(days) * oneDay).UTC().Format(time.RFC3339)
}

func testExtendingNeverShortens(t *testing.T, b backend) {
	capped := fmt.Sprintf("keys: {id: v1, secret: %s, not_after: %q}", secret, inDays(45))
	r := start(t, b.setting()+master("a")+source("provider: generic", capped))
	testenv.Contains(t, r.adds("keys/rotate?source=shop&grace=30d", "next"), "<nil>")
	ask[api.Result](r, "POST keys/extend?source=shop&id=v1")
	r.wantDaysLeft("v1", 40)

	// The end in the file is as far as it goes.
	ask[api.Result](r, "POST keys/extend?source=shop&id=v1")
	r.wantDaysLeft("v1", 45)
	testenv.Contains(t, fails(r, "POST keys/extend?source=shop&id=v1"), "move its not_after")
	r.wantDaysLeft("v1", 45)

	shortened := ask[api.Result](r, "POST keys/extend?source=shop&id=v1&grace=2d")
	testenv.Contains(t, fmt.Sprint(shortened.Warnings), "ends sooner")
	r.wantDaysLeft("v1", 2)
}

func testDefaultGrace(t *testing.T, b backend) {
	r := start(t, b.setting()+master("a")+source("provider: generic", keys, "retry_horizon: 1m"))
	testenv.Contains(t, r.adds("keys/rotate?source=shop", "next"), "<nil>")
	r.wantDaysLeft("v1", 7)

	testenv.Check(t, r.reload(b.setting()+master("a")+source("provider: generic", keys, "retry_horizon: 14d")))
	testenv.Contains(t, r.adds("keys/rotate?source=shop&not_before="+inDays(30), "later"), "<nil>")
	r.wantDaysLeft("v2", 30+7+14)
}
