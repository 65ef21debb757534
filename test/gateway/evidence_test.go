package gateway_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

// expireFirstKey replaces key v1 of the source "shop" with a key that has traffic.
func (r *rig) expireFirstKey() {
	r.t.Helper()
	testenv.Contains(r.t, r.adds("keys/rotate?source=shop&grace=1ms", "next"), "<nil>")
	r.awaitExpiry("v1")
	r.post(generic("next", now(0), "first"), "first").Want(r.t, http.StatusOK, "ok")
}

func (r *rig) awaitExpiry(id string) {
	r.t.Helper()
	testenv.Eventually(r.t, "the end of key "+id, func() bool { return r.key(id).State == "expired" })
}

func testRefusalsAreEvidence(t *testing.T, b backend) {
	// Nothing is kept, so the refusal itself has to be remembered.
	yaml := b.setting() + master("a") + source("provider: generic", keys, "rejections: off")
	r := start(t, yaml)
	r.expireFirstKey()
	r.refuses(generic(secret, now(-time.Hour), "captured"), "captured", "expired_key")
	r.refuses(generic("guess", now(0), "forged"), "forged", "bad_signature")
	r.wantKeys("v1 file expired 0 true", "v2 store active 1 false")

	r.refuses(generic(secret, now(0), "genuine"), "genuine", "expired_key")
	r.stop()
	if b.server == nil {
		r.run()
	} else {
		r = start(t, yaml) // Another node.
	}
	r.wantKeys("v1 file expired 0 false", "v2 store active 1 false")
	testenv.Contains(t, fails(r, "POST keys/retire?source=shop&id=v1"), "a genuine request was refused")
	ask[api.Result](r, "POST keys/retire?source=shop&id=v1&force=true")
}

func testKeptRequestsAreEvidence(t *testing.T, b backend) {
	r := start(t, b.setting()+master("a")+source("provider: generic", keys, "retry_horizon: 1ms"))
	r.expireFirstKey()
	r.refuses(generic(secret, now(0), "genuine"), "genuine", "expired_key")
	time.Sleep(2 * time.Millisecond) // The horizon passes.
	r.wantKeys("v1 file expired 0 false", "v2 store active 1 false")
	testenv.Contains(t, fails(r, "POST keys/retire?source=shop&id=v1"), "1 can still be recovered")

	ask[api.Result](r, "POST keys/extend?source=shop&id=v1")
	r.recovers("", 1, 0, 0)
	r.wantKeys("v1 file active 1 true", "v2 store active 1 false")
	ask[api.Result](r, "POST keys/retire?source=shop&id=v1")
}

func testAPIRefusalsAreEvidence(t *testing.T, b backend) {
	r := start(t, b.setting()+master("a")+apiAt(mirror(t)))
	testenv.Contains(t, r.adds("keys/rotate?api=payouts&client=billing&grace=1ms", "another-secret-of-enough-bytes"), "<nil>")
	r.awaitExpiry("v1")
	r.call(signedCall("/", "")).Want(t, http.StatusUnauthorized, "unauthorized")
	testenv.Contains(t, fails(r, "POST keys/retire?api=payouts&client=billing&id=v1"), "a genuine request was refused")
}
