package wildcard_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/wildcard"
)

func TestMatchAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		letters := make([]byte, random.IntN(6))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	for range 5000 {
		pattern, text := word("a./**"), word("aa./")
		expression := "^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$"
		want := regexp.MustCompile(expression).MatchString(text)
		if wildcard.Match(pattern, text) != want {
			t.Fatalf("Match(%q, %q) is not %v", pattern, text, want)
		}
	}
}
