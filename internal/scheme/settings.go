package scheme

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/postern/postern/keyring"
)

// Settings describe a sender for the Go library. A verify.Config converts to this type, and documents the fields.
type Settings struct {
	Provider string
	Scheme   string
	Keys     []keyring.Key

	Tolerance          time.Duration
	ToleranceByType    map[string]time.Duration
	PublicURL          string
	Account            string
	Expect             map[string][]string
	InsecureAnyAccount bool

	MaxBody int
	Log     *slog.Logger
}

// LoadScheme returns the preset that Provider names, or parses Scheme.
func (c Settings) LoadScheme() (*Scheme, error) {
	switch {
	case (c.Provider == "") == (c.Scheme == ""):
		return nil, errors.New("set one of Provider and Scheme")
	case c.Provider != "":
		return Preset(c.Provider)
	default:
		return Parse("Scheme", []byte(c.Scheme))
	}
}

// Verifier checks the settings against s and returns their verifier. See [Policy] for decides.
func (c Settings) Verifier(s *Scheme, decides bool) (*Verifier, error) {
	if len(c.Keys) == 0 && s.HasProof() {
		return nil, errors.New("no key is given")
	}
	if c.Tolerance < 0 || c.Tolerance > 0 && !s.HasTimestamp() {
		return nil, errors.New("the Tolerance must be positive, and needs a scheme that signs a time")
	}
	if err := c.checkToleranceByType(s); err != nil {
		return nil, err
	}
	if c.MaxBody < 0 || c.MaxBody > MaxBodyLimit {
		return nil, fmt.Errorf("the MaxBody must be from 1 to %d", MaxBodyLimit)
	}
	policy := Policy{
		Tolerance: c.Tolerance, ToleranceByType: maps.Clone(c.ToleranceByType), PublicURL: c.PublicURL, Account: c.Account,
		InsecureAnyAccount: c.InsecureAnyAccount, WritesResponses: decides,
	}
	for field, values := range c.Expect {
		pin, err := s.Expect(field, values)
		if err != nil {
			return nil, fmt.Errorf("expect %q: %w", field, err)
		}
		policy.Expect = append(policy.Expect, pin)
	}
	return NewVerifier(s, c.Keys, policy)
}

func (c Settings) checkToleranceByType(s *Scheme) error {
	widest := cmp.Or(c.Tolerance, s.Window())
	for pattern, window := range c.ToleranceByType {
		switch {
		case !s.HasTimestamp() || !s.HasEventType():
			return errors.New("the ToleranceByType needs a scheme that signs a time, and whose events have a type")
		case window <= 0 || widest != 0 && window > widest:
			return fmt.Errorf("the ToleranceByType[%q] must be positive, and narrower than the window for all types", pattern)
		}
	}
	return nil
}
