// Package guessing slows down the guessing of tokens, by the address that they come from.
package guessing

import (
	"crypto/sha256"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// An address may try freeGuesses wrong tokens, and then one after each Pause.
	freeGuesses = 10
	// Pause is how long an address that has used up its guesses must wait.
	Pause = 6 * time.Second
	// Beyond maxAddresses addresses, the rest count as one.
	maxAddresses = 1024
	// An address that has shown a right token keeps its own count for knownFor. So guesses from many other addresses
	// cannot lock it out.
	knownFor = time.Hour
)

// A Result says how to answer a token.
type Result int

// The results of Check.
const (
	// TooMany is the result even for a right token. If that passed at once, the guessing could go on.
	TooMany Result = iota
	Wrong
	// WrongAgain is for a token that the address has tried lately. It does not count as a guess, so a script with an old
	// token locks nobody out.
	WrongAgain
	Right
)

// A Limiter counts wrong tokens. The zero value is ready to use, and it is safe for concurrent use.
type Limiter struct {
	mu        sync.Mutex
	addresses map[netip.Prefix]*address
}

type address struct {
	allowance *rate.Limiter
	// tried holds the digests of the latest wrong tokens.
	tried   [][sha256.Size]byte
	rightAt time.Time
}

// Check records that a sender has shown a token with that digest.
func (l *Limiter) Check(sender netip.Addr, digest [sha256.Size]byte, isRight bool) Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	who := l.find(sender)
	switch {
	case who.allowance.Tokens() < 1:
		return TooMany
	case isRight:
		who.rightAt = time.Now()
		return Right
	case slices.Contains(who.tried, digest):
		return WrongAgain
	}
	who.tried = append(who.tried[max(0, len(who.tried)-freeGuesses+1):], digest)
	who.allowance.Allow()
	return Wrong
}

func (l *Limiter) find(sender netip.Addr) *address {
	if l.addresses == nil {
		l.addresses = map[netip.Prefix]*address{}
	}
	network, _ := sender.Prefix(min(sender.BitLen(), 64)) // The zero address is in the zero network.
	if l.addresses[network] == nil && len(l.addresses) >= maxAddresses {
		maps.DeleteFunc(l.addresses, func(_ netip.Prefix, who *address) bool {
			return who.allowance.Tokens() >= freeGuesses && time.Since(who.rightAt) > knownFor
		})
		if len(l.addresses) >= maxAddresses {
			network = netip.Prefix{}
		}
	}
	if l.addresses[network] == nil {
		l.addresses[network] = &address{allowance: rate.NewLimiter(rate.Every(Pause), freeGuesses)}
	}
	return l.addresses[network]
}
