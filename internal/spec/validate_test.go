package spec_test

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
	"github.com/postern/postern/keyring"
)

func TestDefaultsAreValid(t *testing.T) {
	if problems := spec.Validate(fixture.Gateway(t)); problems != nil {
		t.Errorf("got %v", problems)
	}
}

// Each mistake must give exactly one problem, at the same path in the file and in the library.
func TestProblems(t *testing.T) {
	const refused, refusedInFile, allowed = "refused", "refused in the file", "allowed"
	github := testenv.Must(scheme.Preset("github"))(t)
	for _, c := range []struct {
		path, want string
		spoil      func(*spec.Source)
	}{
		{"[]", refused, func(s *spec.Source) { s.Name = "a/b" }},
		{"[renamed_from]", refused, func(s *spec.Source) { s.RenamedFrom = s.Name }},
		{"[allow_ips]", refused, func(s *spec.Source) { s.AllowIPs = []netip.Prefix{{}} }},
		{"[max_body]", refused, func(s *spec.Source) { s.MaxBody = scheme.MaxBodyLimit + 1 }},
		{"[tolerance]", refused, func(s *spec.Source) { s.Policy.Tolerance = -time.Second }},
		{"[quarantine replays]", refused, func(s *spec.Source) { s.Quarantine.Replays = 1 }},
		{"[reconcile after]", refused, func(s *spec.Source) { s.Reconcile = spec.Reconcile{Explicit: true} }},
		{"[keys {0 v1} material]", refused, func(s *spec.Source) { s.Keys[0].Secret = keyring.Secret{} }},
		{"[keys {0 v1} group]", refused, func(s *spec.Source) { s.Keys[0].Group = "a b" }},
		{"[deliver {0 app} types]", refused, func(s *spec.Source) { s.Destinations[0].Types = []string{} }},
		{"[deliver {0 app} retry {1 }]", refused, func(s *spec.Source) { s.Destinations[0].Retry[1] = 0 }},
		{"[deliver {1 app} name]", refused, func(s *spec.Source) { s.Destinations = slices.Repeat(s.Destinations, 2) }},

		{"[keys {0 } id]", refusedInFile, func(s *spec.Source) { s.Keys[0].ID = "" }},
		{"[keys {1 v1}]", refusedInFile, func(s *spec.Source) { s.Keys = slices.Repeat(s.Keys, 2) }},
		{"[public_url]", refusedInFile, func(s *spec.Source) { s.Policy.PublicURL = "pay.example/hooks" }},
		{"[deliver {0 app} types {0 }]", refusedInFile, func(s *spec.Source) {
			s.Destinations[0].Types = []string{","}
		}},

		{"[keys]", allowed, func(s *spec.Source) { s.Keys[0].NotBefore = time.Now().Add(time.Hour) }},
		{"[tolerance]", allowed, func(s *spec.Source) {
			s.Scheme, s.Quarantine.Replays, s.Policy.Tolerance = github, 0, time.Minute
		}},
	} {
		for _, role := range []spec.Role{spec.All, spec.Library} {
			g := fixture.Gateway(t)
			g.Role = role
			c.spoil(&g.Sources[0])
			fatal := c.want == refused || c.want == refusedInFile && role != spec.Library
			got := spec.Validate(g)
			if len(got) != 1 || pathText(got[0].Path[2:]) != c.path || got[0].Fatal != fatal {
				t.Errorf("role %s: got %+v, want %s to be %s", role, got, c.path, c.want)
			}
		}
	}
}

// pathText writes a setting as its name, and a member as its index and name.
func pathText(path spec.Path) string {
	var words []string
	for _, step := range path {
		words = append(words, cmp.Or(step.Setting, fmt.Sprintf("{%d %s}", step.Index, step.Name)))
	}
	return fmt.Sprint(words)
}
