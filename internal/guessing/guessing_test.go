package guessing_test

import (
	"crypto/sha256"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/postern/postern/internal/guessing"
)

func TestGuessesFromManyAddressesDoNotLockOutAKnownOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limiter guessing.Limiter
		known, stranger := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
		right := sha256.Sum256([]byte("right"))
		limiter.Check(known, right, true)
		guesser := netip.MustParseAddr("10.0.0.0")
		for range 2000 {
			guesser = guesser.Next()
			limiter.Check(guesser, sha256.Sum256(guesser.AsSlice()), false)
		}
		if got := limiter.Check(known, right, true); got != guessing.Right {
			t.Errorf("the known address got %v", got)
		}
		if got := limiter.Check(stranger, right, true); got != guessing.TooMany {
			t.Errorf("a new address got %v, so the guessing could go on from new addresses", got)
		}
	})
}
