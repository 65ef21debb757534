package scheme

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/wildcard"
)

// A Policy holds the checks that a source applies to a request after its signature.
type Policy struct {
	// Tolerance is the time window, before and after now. Zero means the scheme's default.
	Tolerance time.Duration
	// ToleranceByType sets a narrower window for the event types that match a pattern.
	ToleranceByType map[string]time.Duration
	Expect          []Expectation
	// PublicURL is the URL as registered with the provider.
	PublicURL string
	// ForwardTarget passes on what follows the source's name in a request's URL. See [TargetHeader].
	ForwardTarget bool
	// Account is the public name of the user's account, which a provider's signature or API needs.
	Account string
	// Certificates, if set, supplies the provider's keys while the source has none of its own.
	Certificates Certificates
	// InsecureAnyAccount accepts the events of every customer who shares the provider's key.
	InsecureAnyAccount bool
	// WritesResponses is set if the caller writes its own responses. Only such a caller gets requests that ask for a decision.
	WritesResponses bool
}

// ErrNoAccount is the error for a policy without an account, if the scheme signs one.
var ErrNoAccount = errors.New(`this provider signs the name or id of your account, which no request carries; ` +
	`set account to the value that "postern providers" describes`)

func (p *Policy) needsTime() bool { return p.Tolerance > 0 || len(p.ToleranceByType) > 0 }

// An Expectation requires a signed field to have one of the listed values.
type Expectation struct {
	field  field
	values []string
}

// Expect returns the expectation that a field holds one of the values.
func (s *Scheme) Expect(name string, values []string) (Expectation, error) {
	f, err := s.parseField(name)
	if err == nil && f.optional {
		err = errors.New("a pinned field cannot be optional")
	}
	if err == nil && len(values) == 0 {
		err = errors.New("has no value; give the one that the field must hold")
	}
	return Expectation{field: f, values: values}, err
}

// CheckAccount returns an error if the policy would accept the events of the provider's other customers.
func (s *Scheme) CheckAccount(policy Policy) error {
	notAccount := func(p path) bool { return !slices.Contains(s.accountFields, p.text) }
	pinsAccount := func(e Expectation) bool { return !slices.ContainsFunc(e.field.paths, notAccount) }
	if s.accountFields == nil || policy.InsecureAnyAccount || slices.ContainsFunc(policy.Expect, pinsAccount) {
		return nil
	}
	return fmt.Errorf("this provider signs every customer's events with the same key; "+
		"pin yours with expect on %s, or set insecure_any_account: true", strings.Join(s.accountFields, " or "))
}

func (p *Proof) applyPolicy() error {
	if err := p.checkWindow(); err != nil {
		return err
	}
	s, decides := p.verifier.scheme, p.verifier.policy.WritesResponses
	if s.decision != nil && !decides && p.asksFor(s.decision) {
		return reject(UnexpectedValue, "this is %s, which asks for a decision, "+
			"and an automatic answer would approve it; point those at your app", s.decision.name)
	}
	err := p.checkExpectations()
	// If the caller writes its own responses, it gets a test notice that passes expect like any other request.
	if s.testNotice != nil && (err != nil || !decides) && p.meets(s.testNotice) {
		return ErrTestNotice
	}
	return err
}

func (p *Proof) asksFor(d *decision) bool {
	for _, f := range d.needs {
		if !p.mentions(f) {
			return false
		}
	}
	return slices.ContainsFunc(d.has, p.mentions) && !slices.ContainsFunc(d.lacks, p.holds)
}

func (p *Proof) checkExpectations() error {
	for _, e := range p.verifier.policy.Expect {
		found := p.lookup(e.field)
		if found.unreadable || len(found.values) == 0 {
			return reject(UnexpectedValue, "expect pins %s, but that field is absent, repeated or unreadable",
				e.field.text)
		}
		unexpected := func(v value) bool { return v.absent() || !slices.Contains(e.values, v.text) }
		if slices.ContainsFunc(found.values, unexpected) {
			return reject(UnexpectedValue, "%s does not hold the value that expect pins", e.field.text)
		}
	}
	return nil
}

func (p *Proof) checkWindow() error {
	policy := &p.verifier.policy
	if p.verifier.scheme.timestamp == nil || !policy.needsTime() {
		return nil
	}
	window := policy.Tolerance
	for pattern, narrower := range policy.ToleranceByType {
		if (window == 0 || narrower < window) && wildcard.Match(pattern, p.eventType()) {
			window = narrower
		}
	}
	switch at := p.request.At; {
	case window == 0, max(at.Unix()-p.SentAt.Unix(), p.SentAt.Unix()-at.Unix()) < int64(window/time.Second):
		return nil // Comparing whole seconds is cheaper, and is enough except at the window's edge.
	case p.SentAt.Before(at.Add(-window)):
		return reject(StaleTimestamp, "signed %s ago, and the window is %s", span(at.Sub(p.SentAt)), window)
	case p.SentAt.After(at.Add(window)):
		return reject(FutureTimestamp, "signed %s ahead of our clock, and the window is %s",
			span(p.SentAt.Sub(at)), window)
	}
	return nil
}

func span(d time.Duration) string {
	if d > 365*24*time.Hour {
		return "more than a year"
	}
	return d.Round(time.Second).String()
}
