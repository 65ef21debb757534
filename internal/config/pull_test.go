package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

const (
	pullSource = "sources:\n  shop:\n    provider: github\n    keys: [{id: a, secret: b}]\n    deliver: "
	pullToken  = "hunter2-0123456789"
)

func TestPullTokenComesFromTheFileOrItsTwin(t *testing.T) {
	for _, setting := range []string{"token: " + pullToken, "token_file: token", "token: [" + pullToken + ", another-0123456789]"} {
		c := testenv.Must(load(t, pullSource+"{pull: {"+setting+"}}", "token", "\uFEFF"+pullToken+"\r\n"))(t)
		if d := c.Sources[0].Destinations[0]; d.Pull.Tokens[0].Reveal() != pullToken || d.Timeout != 30*time.Second {
			t.Errorf("%s: got the token %q and a lease of %s", setting, d.Pull.Tokens[0].Reveal(), d.Timeout)
		}
	}
}

func TestPullMistakes(t *testing.T) {
	const pull = "pull: {token: " + pullToken + "}"
	for _, c := range []struct{ deliver, want string }{
		{"{pull: true}", "pull: needs a token"},
		{"{pull: {}}", "token: is missing"},
		{"{pull: {token: }}", "must be one token"},
		{"{pull: {token: hunter2}}", "short enough to guess"},
		{"{pull: {token: Bearer " + pullToken + "}}", "without a word such as Bearer"},
		{"{pull: {token: " + pullToken + ", token_file: token}}", "keep one"},
		{"{" + pull + ", url: 'http://app'}", "url: cannot be used together with pull"},
		{"{" + pull + ", concurrency: 3}", "applies only to HTTP, nats:// and kafka:// destinations"},
		{"{" + pull + ", timeout: 2d}", "is the length of a lease"},
		{"[{name: a, " + pull + "}, {name: b, " + pull + "}]", "the same as that of shop/a"},
		{"{" + pull + "}\nadmin_token: " + pullToken, "the same as admin_token"},
	} {
		_, err := load(t, pullSource+c.deliver)
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %v, want %q and no token", c.deliver, err, c.want)
		}
	}
}

func TestWrongFieldListsOnlyThoseOfItsKind(t *testing.T) {
	for _, c := range []struct{ target, has, lacks string }{
		{"url: 'http://app'", "breaker", "sasl credentials_file username pull"},
		{"url: 'nats://a/b'", "credentials_file", "sasl pull"},
		{"url: 'kafka://a/b'", "sasl", "credentials_file token pull"},
		{"pull: {token: " + pullToken + "}", "retry", "url tls sasl breaker concurrency"},
	} {
		_, err := load(t, pullSource+"{insecure_unsigned: true, colour: red, "+c.target+"}")
		_, listed, _ := strings.Cut(fmt.Sprint(err), "the fields here are")
		if !strings.Contains(listed, c.has) {
			t.Errorf("%s: %v does not list %s", c.target, err, c.has)
		}
		for name := range strings.FieldsSeq(c.lacks) {
			if strings.Contains(listed, name) {
				t.Errorf("%s: %v lists %s", c.target, err, name)
			}
		}
	}
}
