package rejections

import (
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/scheme"
)

// ExpiredKey returns the id of the key that a sender still needs: it signed this
// request, and is outside its dates. It returns "" for any other refusal.
//
// A request from outside the time window does not count. Otherwise whoever has
// captured one could replay it to keep the key from being retired.
func ExpiredKey(r ingress.Refusal) string {
	if r.Reason != scheme.ExpiredKey {
		return ""
	}
	window := r.Source.Verifier.Tolerance()
	if window > 0 && !r.SentAt.IsZero() && r.Request.At.Sub(r.SentAt).Abs() > window {
		return ""
	}
	return r.KeyID
}
