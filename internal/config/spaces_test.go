package config_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

const plainFile = "sources:\n  shop:\n    provider: stripe\n    keys:\n      - id: v1\n        secret: whsec_1\n"

func TestProviderInAnyCase(t *testing.T) {
	c := testenv.Must(load(t, strings.Replace(plainFile, "stripe", "Stripe", 1)))(t)
	if got := c.Sources[0].Provider(); got != "stripe" {
		t.Errorf("the provider is %q", got)
	}
}

func TestOddSpacesAreNamed(t *testing.T) {
	for _, c := range []struct{ old, typed, want string }{
		{"    provider", "\u00a0\u00a0\u00a0\u00a0provider", ":3: this line has a non-breaking space (U+00A0)"},
		{"provider: ", "provider:\u00a0", ":3: this line has a non-breaking space"},
		{"secret: ", "secret:\u00a0", ":6: this line has a non-breaking space"},
		{"- id", "-\u00a0id", ":5: this line has a non-breaking space"},
		{"stripe", "stripe\u200b", ":3: this line has an unusual or invisible space (U+200B)"},
		{"    keys", "\tkeys", ":4: not valid YAML: this line has a tab"},
		{"        secret", "      \tsecret", ":6: not valid YAML: this line has a tab"},
	} {
		_, err := load(t, strings.Replace(plainFile, c.old, c.typed, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.typed, err, c.want)
		}
	}
	inSecret := testenv.Must(load(t, strings.Replace(plainFile, "whsec_1", "whsec_1\u00a0", 1)))(t)
	testenv.Contains(t, inSecret.Warnings.Error(), ":6: this line has a non-breaking space")
	if c := testenv.Must(load(t, "\ufeff# a\u00a0comment\n"+plainFile))(t); len(c.Warnings) > 0 {
		t.Errorf("a comment gives %v", c.Warnings)
	}
}
