package nodes

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// A source's clock offset is the median of its latest samples, once there are enough of them.
const maxSamples, minSamples = 15, 3

// SampleLife is how long a sample of a source's clock is used.
const SampleLife = 24 * time.Hour

// A sample compares the time that a request arrived with the time that its provider signed.
type sample struct {
	at, signedAt time.Time
	rejected     bool
	// digest is the digest of a rejected request's body.
	digest [sha256.Size]byte
}

// offset returns how far our clock is ahead of the provider's. If our clock has been corrected since the sample, that
// shows at once. Any other jump, such as after a suspended machine, shows only in new samples.
func (s sample) offset(now time.Time) time.Duration {
	then := s.at.Round(0).Sub(s.signedAt)
	if corrected := now.Round(0).Sub(s.signedAt) - now.Sub(s.at); corrected.Abs() < then.Abs() {
		return corrected
	}
	return then
}

// Verified takes a sample from a stored request, unless it is a replay.
func (r *Reporter) Verified(v ingress.Verified) {
	r.receives.Store(true)
	if v.Stored && v.Result != model.Replay && v.Source.Scheme.SignsEachRetry() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.addSample(v.Source.Name, sample{at: v.At, signedAt: v.SignedAt})
	}
}

// Rejected takes a sample from a genuine request that was outside the time window. Anyone can send a captured request,
// so each one counts once, and none counts while other requests are being accepted.
func (r *Reporter) Rejected(request ingress.Rejected) {
	r.receives.Store(true)
	outsideWindow := request.Reason == scheme.StaleTimestamp || request.Reason == scheme.FutureTimestamp
	if !outsideWindow || !request.Source.Scheme.SignsEachRetry() {
		return
	}
	s := sample{request.Request.At, request.SentAt, true, sha256.Sum256(request.Request.Body)}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, old := range r.samples[request.Source.Name] {
		repeated := old.digest == s.digest && old.signedAt.Equal(s.signedAt)
		if repeated || !old.rejected && s.at.Sub(old.at) < time.Minute {
			return
		}
	}
	r.addSample(request.Source.Name, s)
}

// addSample needs the lock.
func (r *Reporter) addSample(source string, s sample) {
	samples := r.samples[source]
	if len(samples) == maxSamples {
		samples = slices.Delete(samples, 0, 1)
	}
	r.samples[source] = append(samples, s)
}

// medianOffset returns zeros if there are too few samples.
func (r *Reporter) medianOffset(source string, rejectedToo bool) (offset time.Duration, samples int) {
	offsets, now := make([]time.Duration, 0, maxSamples), time.Now()
	r.mu.Lock()
	for _, s := range r.samples[source] {
		if now.Sub(s.at) < SampleLife && (rejectedToo || !s.rejected) {
			offsets = append(offsets, s.offset(now))
		}
	}
	r.mu.Unlock()
	if len(offsets) < minSamples {
		return 0, 0
	}
	slices.Sort(offsets)
	return offsets[len(offsets)/2], len(offsets)
}

// UsualAge returns how old a source's fresh requests look, in whole seconds. It ignores rejected requests, because
// anyone can send those.
func (r *Reporter) UsualAge(source string) time.Duration {
	offset, _ := r.medianOffset(source, false)
	return offset.Truncate(time.Second)
}
