package schema_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

const schemaFile = "../../deploy/postern.schema.json"

func TestSchemaIsCurrent(t *testing.T) {
	checkout.Watch(t)
	text := testenv.Must(json.MarshalIndent(configurationShape(), "", " "))(t)
	testenv.Generated(t, schemaFile, string(text)+"\n")
}

// The loader lists the names that it takes when it is given a wrong one.
func TestSchemaFollowsLoader(t *testing.T) {
	root, compared := configurationShape(), 0
	listed := regexp.MustCompile(`(?:(?i)zzzzzzzz: unknown field; the fields here are|must be one of) (.*)`)
	compare := func(place, wrong string, names []string) {
		_, err := config.NewLoader(write(t, fmt.Sprintf(place, wrong)), noEnvironment).Load()
		match := listed.FindStringSubmatch(fmt.Sprint(err))
		if match == nil {
			t.Errorf("%s: the loader lists nothing: %v", place, err)
			return
		}
		want := slices.Sorted(strings.SplitSeq(match[1], ", "))
		if !slices.Equal(want, slices.Sorted(slices.Values(names))) {
			t.Errorf("%s:\nthe loader takes %v\nthe schema takes %v", place, want, names)
		}
		compared++
	}
	// Some settings are read only beside others.
	beside := map[string]string{
		"sasl": "url: 'kafka://a/b', username: a, password: b, ", "tls": "url: 'nats://a/b', ",
		"statuses": "provider: stripe, ", "rejections": "provider: stripe, ",
		"quarantine": "provider: stripe, ", "reconcile": "provider: stripe, ", "payment": "provider: stripe, ",
	}
	var walk func(place string, s *shape)
	walk = func(place string, s *shape) {
		switch name := strings.TrimPrefix(s.Ref, "#/$defs/"); {
		case name == "case" && strings.Count(place, "cases") > 1:
			// A case may have cases, without end.
		case strings.Contains(place, "some: {lookup: {"):
			// These settings are those of a scheme's lookup, where they are compared.
		case s.Ref != "" && name != "flag":
			walk(place, root.Defs[name])
		case len(s.Enum) > 1 && !strings.Contains(place, "provider: %s"):
			compare(place, "zzzzzzzz", strings.Fields(strings.Trim(fmt.Sprint(s.Enum), "[]")))
		case s.Properties != nil:
			compare(place, "{zzzzzzzz: 1}", slices.Collect(maps.Keys(s.Properties)))
			for name, property := range s.Properties {
				others := beside[name]
				if key, _, _ := strings.Cut(others, ":"); s.Properties[key] == nil {
					others = ""
				}
				walk(fmt.Sprintf(place, "{"+others+name+": %s}"), property)
			}
		case s.AdditionalProperties != nil:
			walk(fmt.Sprintf(place, "{some: %s}"), s.AdditionalProperties)
		}
		for _, option := range s.AnyOf {
			walk(place, option)
		}
	}
	walk("%s", root)
	if compared < 40 {
		t.Errorf("only %d places were compared", compared)
	}
}
