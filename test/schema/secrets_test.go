package schema_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// mayBeSecret matches the names of settings that are likely to hold a secret.
var mayBeSecret = regexp.MustCompile(`secret|token|pass|key|credential|auth|login|user|url|uri|dsn|header|param|store|cache|nonces`)

// notSecret gives the reason why a setting with such a name needs no file.
var notSecret = map[string]string{
	"client_ip_header":       "it names a header",
	"admin_client_ip_header": "it names a header",
	"keys":                   "its only text is the word stored",
	"lost_master_keys":       "it holds fingerprints",
	"api_url":                "the token is apart from it",
	"token_url":              "a login in it is refused",
	"public_url":             "it is public",
	"redirect_url":           "it is public",
	"lookup.url":             "a login or query in it is refused",
	"lookup.oauth2":          "it is a path; the login is api_key and api_secret",
	"lookup.headers":         "it holds templates, which take the secrets from api_key and api_secret",
}

// textSettings returns each setting that takes text, as parent.name, with the names of its parent's settings. It leaves
// out the descriptions of providers, which hold no secret.
func textSettings(root *shape) map[string][]string {
	var takesText func(s *shape) bool
	takesText = func(s *shape) bool {
		return s != nil && (s.Ref == text.Ref || slices.ContainsFunc(s.AnyOf, takesText) || takesText(s.AdditionalProperties))
	}
	found := map[string][]string{}
	var walk func(parent string, s *shape)
	walk = func(parent string, s *shape) {
		if s == nil {
			return
		}
		if s.Ref != "" {
			walk(parent, root.Defs[strings.TrimPrefix(s.Ref, "#/$defs/")])
		}
		for _, inner := range append(slices.Clip(s.AnyOf), s.AdditionalProperties) {
			walk(parent, inner)
		}
		for name, property := range s.Properties {
			if takesText(property) {
				found[parent+"."+name] = slices.Collect(maps.Keys(s.Properties))
			}
			if name != "scheme" && name != "payment" && parent != "lookup" {
				walk(name, property)
			}
		}
	}
	walk("", root)
	return found
}

// TestSchemaFollowsLoader keeps the schema's names equal to the loader's, so this test sees every new setting.
func TestEverySecretHasAFile(t *testing.T) {
	manual := string(testenv.Must(os.ReadFile("../../docs/secrets.md"))(t))
	twins := 0
	for place, siblings := range textSettings(configurationShape()) {
		_, name, _ := strings.Cut(place, ".")
		switch {
		case strings.HasSuffix(name, "_file"):
			if !strings.Contains(manual, "`"+name+"`") {
				t.Errorf("docs/secrets.md does not list %s", place)
			}
		case slices.Contains(siblings, name+"_file"):
			twins++
		case mayBeSecret.MatchString(name) && notSecret[name]+notSecret[place] == "":
			t.Errorf("%s has no %s_file; read it with Loader.secret, or say in notSecret why it holds no secret", place, name)
		}
	}
	if twins < 25 {
		t.Errorf("only %d settings with a file were found", twins)
	}
}
