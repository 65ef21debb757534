package config_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/verify/presets"
)

func TestStartersAskOnlyWhereTheyMust(t *testing.T) {
	commented := regexp.MustCompile(`(?m)^    # (lookup:|account: |  (api_key|api_secret|url): \$)`)
	for _, name := range presets.Names() {
		s := testenv.Must(scheme.Preset(name))(t)
		if s.API == nil || s.NeedsKeys() && !s.TakesSecret() {
			continue
		}
		starter := config.Starter{Provider: name, Source: "shop", Listen: ":8080", AdminListen: "127.0.0.1:8081"}
		text := testenv.Must(starter.Text())(t)
		if asks := testenv.Must(load(t, text))(t).Sources[0].Lookup != nil; asks != s.OnlyHints() {
			t.Errorf("%s: the starter has a lookup: %t", name, asks)
		}
		if c, err := load(t, commented.ReplaceAllString(text, "    $1")); err != nil || c.Sources[0].Lookup == nil {
			t.Errorf("%s: without the comment signs: %v\n%s", name, err, text)
		}

		variables := starter.LookupVariables()
		if (variables != nil) != s.OnlyHints() {
			t.Errorf("%s: the variables are %q", name, variables)
		}
		_, err := config.NewLoader(write(t, text), func(string) (string, bool) { return "", false }).Load()
		for _, variable := range variables {
			if err == nil || !strings.Contains(err.Error(), variable+" is not set") {
				t.Errorf("%s: without %s: %v", name, variable, err)
			}
		}
	}
}
