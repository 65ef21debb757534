package gateway_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

func TestCausesAndConfirmedRecovery(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){"causes": testCauses, "confirmed": testConfirmedRecovery})
}

// rejected sends a request of the generic scheme that must get 401.
func (r *rig) rejected(key string, offset time.Duration, n int) {
	r.t.Helper()
	body := fmt.Sprintf(`{"event_id":"%d"}`, n)
	r.post(generic(key, now(offset), body), body).Want(r.t, http.StatusUnauthorized, "unauthorized")
}

func (r *rig) diagnosis(reason string) api.Diagnosis {
	r.t.Helper()
	causes := ask[api.Causes](r, "GET rejections/causes?examine=45s&reason="+reason).Causes
	if len(causes) != 1 {
		r.t.Fatalf("the causes are %+v", causes)
	}
	return *causes[0].Diagnosis
}

func testCauses(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: generic", `keys: [{id: v1, secret: '"`+secret+`"'}]`))
	for n := range 14 {
		r.rejected(secret, 0, n%13)
	}
	r.rejected("a guess", 0, 99)

	d := r.diagnosis("bad_signature")
	if len(d.Findings) != 2 || d.Findings[0].Count != 14 || d.Findings[1].Count != 1 || d.Recoverable+d.Unexplained+d.Unexamined != 0 {
		t.Fatalf("got %+v", d)
	}
	testenv.Contains(t, d.Findings[0].Hint, "quotes")
	testenv.Contains(t, d.Findings[1].Hint, "forged")

	// Without time, it says what it has left out.
	hurried := ask[api.Causes](r, "GET rejections/causes?examine=1ms").Causes[0].Diagnosis
	sum := hurried.Unexplained + hurried.Unexamined
	for _, finding := range hurried.Findings {
		sum += finding.Count
	}
	if sum != 15 || len(hurried.Findings) == 0 {
		t.Errorf("in a hurry, got %+v", hurried)
	}

	testenv.Check(t, r.reload(b.setting()+source("provider: generic", keys)))
	if d := r.diagnosis("bad_signature"); d.Recoverable != 13 || d.Known != 1 || len(d.Findings) != 1 {
		t.Errorf("with the right key, got %+v", d)
	}
	if n := len(r.events("")); n != 0 {
		t.Errorf("examining has stored %d events", n)
	}

	r.rejected(secret, -time.Hour, 20)
	r.rejected(secret, -2*time.Hour, 21)
	if d := r.diagnosis("stale_timestamp"); len(d.Findings) != 1 || d.Findings[0].Count != 2 {
		t.Errorf("two late requests give %+v", d)
	}
}

func testConfirmedRecovery(t *testing.T, b backend) {
	const recovery = "POST rejections/recover?source=shop&clock_error=20m"
	r := start(t, b.setting()+source("provider: generic", keys))
	r.rejected(secret, -10*time.Minute, 1)
	r.rejected("the next key", 0, 2)
	counted := ask[api.Outcome](r, recovery+"&dry_run=true")

	// A new key makes one more of the counted requests genuine.
	bothKeys := "keys: [{id: v1, secret: " + secret + "}, {id: v2, secret: the next key}]"
	testenv.Check(t, r.reload(b.setting()+source("provider: generic", bothKeys)))
	testenv.Contains(t, fails(r, recovery+"&if_match="+counted.Digest), "nothing was recovered")
	if n := len(r.events("")); n != 0 {
		t.Fatalf("%d events were stored", n)
	}

	counted = ask[api.Outcome](r, recovery+"&dry_run=true")
	r.rejected(secret, -10*time.Minute, 3)
	if got := ask[api.Outcome](r, recovery+"&if_match="+counted.Digest); counted.Recovered != 2 || got.Recovered != 2 || got.Later != 1 {
		t.Errorf("after counting %+v, got %+v", counted, got)
	}
	testenv.Contains(t, fails(r, recovery+"&if_match="+counted.Digest), "nothing was recovered")
	testenv.Contains(t, fails(r, recovery+"&if_match=x"), "digest of a dry run")
}
