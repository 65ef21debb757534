package scheme

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/verify/presets"
)

const genuine = "the signature is genuine, but "

// Explain says why Verify rejects r and what to do about it. It returns "" if Verify does not reject r. It names a
// cause only if undoing that cause makes the signature match. It also tries the keys of the other sources.
//
// Explain does many times the work of Verify, so do not call it while receiving callbacks.
func (v *Verifier) Explain(ctx context.Context, r Request, others map[string]*Verifier) string {
	p, err := v.Verify(ctx, r)
	rejection, ok := errors.AsType[*Rejection](err)
	if !ok {
		return ""
	}
	switch rejection.Reason {
	case StaleTimestamp, FutureTimestamp:
		return p.explainTime(rejection)
	case ExpiredKey, UnexpectedValue:
		return genuine + strings.Replace(rejection.Detail, "signed with", "it was made with", 1)
	default:
	}

	base := trial{scheme: *v.scheme, request: p.request, keys: v.Keys()}
	causes := base.causes(r.URL)
	if hint := base.search(ctx, causes); hint != "" {
		return hint
	}
	if hint := base.otherSource(ctx, others); hint != "" {
		return hint
	}
	if rejection.Reason != BadSignature {
		return rejection.Detail + base.otherProvider(ctx)
	}
	if hint := base.otherPreset(ctx); hint != "" {
		return rejection.Detail + hint
	}
	var ruledOut []string
	for _, c := range causes {
		ruledOut = append(ruledOut, c.topic)
	}
	ruledOut = append(slices.Compact(ruledOut), "expired keys")
	if len(others) > 0 {
		ruledOut = append(ruledOut, "the keys of other sources")
	}
	return "no usual cause makes the signature match. Ruled out: " + strings.Join(ruledOut, "; ") +
		". What remains: the provider uses another key, or the request was altered or forged"
}

func (p *Proof) explainTime(rejection *Rejection) string {
	c, at := *p.verifier.scheme.timestamp, p.request.At
	inOtherUnit := func(format string) bool {
		c.formats = []string{format}
		t, ok := c.parse(p.Timestamp)
		return ok && t.Sub(at).Abs() < 365*24*time.Hour && p.SentAt.Sub(at).Abs() > 365*24*time.Hour
	}
	switch {
	case inOtherUnit(formatUnixMS):
		return genuine + "the timestamp is in milliseconds where this scheme has seconds; " +
			"send seconds, or set the scheme's format to unix-ms"
	case inOtherUnit(formatUnix):
		return genuine + "the timestamp is in seconds where this scheme has milliseconds; " +
			"send milliseconds, or set the scheme's format to unix"
	}
	advice := "a clock is off by that much; check ours and the sender's"
	if rejection.Reason == StaleTimestamp {
		advice = "either a clock is off by that much or the request is old; check a saved request at its arrival time"
	}
	return fmt.Sprintf("%sit was %s (sent %s, checked at %s): %s",
		genuine, rejection.Detail, utc(p.SentAt), utc(at), advice)
}

// search tries each cause alone and then in pairs, because saving a request often adds a second fault.
func (t trial) search(ctx context.Context, causes []cause) string {
	for _, c := range causes {
		if c.undo(t).matches(ctx) {
			return c.hint
		}
	}
	for i, first := range causes {
		undone := first.undo(t)
		for _, second := range causes[i+1:] {
			if first.subject != second.subject && second.undo(undone).matches(ctx) {
				return "two things are wrong. First, " + first.hint + ". Second, " + second.hint
			}
		}
	}
	return ""
}

func (t trial) otherSource(ctx context.Context, others map[string]*Verifier) string {
	for _, name := range sortedKeys(others) {
		other := others[name]
		for _, k := range other.keys {
			theirKey := t.withKey(k.Key)
			theirKey.scheme.keyID = locator{}
			if theirKey.matches(ctx) {
				return fmt.Sprintf("the signature matches key %q of source %q; "+
					"the provider is posting to the wrong source, or the keys are swapped", k.ID, name)
			}
			theirKey.scheme, theirKey.request.account = *other.scheme, other.policy.Account
			if theirKey.matches(ctx) {
				return fmt.Sprintf("the request is signed for source %q (provider %s, key %q); "+
					"have the provider post to /hooks/%s", name, other.scheme.Name, k.ID, name)
			}
		}
	}
	return ""
}

// otherPreset names the presets under which our own keys verify the request.
func (t trial) otherPreset(ctx context.Context) string {
	return t.namePresets("; the signature matches this source's key under provider: ", func(s *Scheme) bool {
		return trial{scheme: *s, keys: t.keys, request: t.request}.matches(ctx)
	})
}

// otherProvider is like otherPreset. If no key verifies, it names the presets whose signature format the request has.
func (t trial) otherProvider(ctx context.Context) string {
	if hint := t.otherPreset(ctx); hint != "" {
		return hint
	}
	return t.namePresets("; it carries the signature of another provider: ", t.hasSignatureFormat)
}

func (t trial) hasSignatureFormat(s *Scheme) bool {
	if s.token != nil {
		// Many senders have a field such as "token", so only a header says who has sent it.
		return s.token.header.lines(t.request.Header) != nil
	}
	if s.signatureField != "" {
		_, _, err := s.rewrittenItems(new(scratch), t.request.Body, nil)
		return err == nil
	}
	_, err := s.headerSignatures(new(scratch), s.signature.header.lines(t.request.Header))
	return err == nil && (s.timestamp == nil || s.timestamp.header.lines(t.request.Header) != nil)
}

// namePresets returns intro followed by the names of the other presets that fit, or "" if none fits.
func (t trial) namePresets(intro string, fits func(*Scheme) bool) string {
	var names []string
	for _, name := range presets.Names() {
		if s, err := Preset(name); err == nil && name != t.scheme.Name && s.HasProof() && fits(s) {
			names = append(names, name)
		}
	}
	if names == nil {
		return ""
	}
	return intro + strings.Join(names, " or ")
}
