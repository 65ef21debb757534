package spec

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/keyring"
)

// Pull holds the settings of a destination whose consumers fetch its events.
type Pull struct {
	// Tokens holds one token, or two while it is being rotated.
	Tokens []keyring.Secret
}

// PullTokenRule explains a token that IsPullToken refuses.
//
//nolint:gosec // It is a message.
const PullTokenRule = "holds a space, or a character that is not plain ASCII; give the token alone, without a word such as Bearer"

// IsPullToken reports whether a token can travel in a header unchanged.
func IsPullToken(token string) bool {
	return !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Opens reports whether a token is one of the destination's.
func (p *Pull) Opens(token keyring.Secret) bool {
	// Digests are compared, so that timing does not reveal even a token's length.
	given, matches := sha256.Sum256([]byte(token.Reveal())), 0
	for _, own := range p.Tokens {
		want := sha256.Sum256([]byte(own.Reveal()))
		matches += subtle.ConstantTimeCompare(given[:], want[:])
	}
	return matches > 0
}

// The default and the limits for the length of a consumer's lease. If a consumer dies, its payments wait that long.
const (
	DefaultLease  = 30 * time.Second
	ShortestLease = 100 * time.Millisecond
	LongestLease  = time.Hour
)

// HasPull reports whether any destination is pulled.
func (g *Gateway) HasPull() bool {
	return slices.ContainsFunc(g.Sources, func(s Source) bool {
		return slices.ContainsFunc(s.Destinations, func(d Destination) bool { return d.Pull != nil })
	})
}

// PullDestination returns a pull destination and its route, or nil. It also finds it by its former names, because consumers
// keep their URL until they are given the new one.
func (g *Gateway) PullDestination(named model.Route) (model.Route, *Destination) {
	is := func(given, name, former string) bool { return given == name || given == former && former != "" }
	for i := range g.Sources {
		s := &g.Sources[i]
		if !is(named.Source, s.Name, s.RenamedFrom) {
			continue
		}
		for j := range s.Destinations {
			if d := &s.Destinations[j]; d.Pull != nil && is(named.Destination, d.Name, d.RenamedFrom) {
				return model.Route{Source: s.Name, Destination: d.Name}, d
			}
		}
	}
	return model.Route{}, nil
}
