package access

import (
	"crypto/sha256"
	"maps"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

const (
	// An address may try freeGuesses wrong tokens, and then one every guessEvery.
	freeGuesses = 10
	guessEvery  = 6 * time.Second
	// Beyond maxGuessers addresses, the rest count as one.
	maxGuessers = 1024
)

type guesser struct {
	allowance *rate.Limiter
	// tried holds the latest wrong tokens. Repeating one of them does not count as a guess, so a script with an old
	// token locks nobody out.
	tried [][sha256.Size]byte
}

// limitGuesses returns nil for a right token, unless the address has used up its guesses. If a right token passed even
// then, the guessing could go on.
func (g *Gate) limitGuesses(sender netip.Addr, given [sha256.Size]byte, right bool) error {
	network, _ := sender.Prefix(min(sender.BitLen(), 64)) // The zero address is in the zero network.
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.guessers[network] == nil && len(g.guessers) >= maxGuessers {
		idle := func(_ netip.Prefix, who *guesser) bool { return who.allowance.Tokens() >= freeGuesses }
		maps.DeleteFunc(g.guessers, idle)
		if len(g.guessers) >= maxGuessers {
			network = netip.Prefix{}
		}
	}
	who := g.guessers[network]
	switch {
	case who != nil && who.allowance.Tokens() < 1:
		return ErrGuessing
	case right:
		return nil
	case who == nil:
		who = &guesser{allowance: rate.NewLimiter(rate.Every(guessEvery), freeGuesses)}
		g.guessers[network] = who
	}
	if !slices.Contains(who.tried, given) {
		who.tried = append(who.tried[max(0, len(who.tried)-freeGuesses+1):], given)
		who.allowance.Allow()
		g.log.Warn("a wrong admin token was tried", "remote_addr", sender.String())
	}
	return ErrUnknown
}
