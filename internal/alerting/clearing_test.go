package alerting

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/spec"
)

func TestEveryAlertSaysWhenItClears(t *testing.T) {
	for _, name := range spec.AlertNames() {
		text := clearing(name, spec.DefaultGateway().Alerts)
		if !strings.HasPrefix(text, byItself) && !strings.HasPrefix(text, notByItself) {
			t.Errorf("%s does not say whether it clears by itself: %q", name, text)
		}
	}
}

func TestAPaymentsIDStaysOneArgument(t *testing.T) {
	for id, want := range map[string]string{
		"pi_1":        "postern payments settle pi_1 --source shop --kind payout --status STATUS",
		"a b'; $(ls)": `postern payments settle 'a b'\''; $(ls)' --source shop --kind payout --status STATUS`,
		"--force":     "postern payments settle --source shop --kind payout --status STATUS -- --force",
	} {
		if got := paymentCommand("shop", "payout", id)("settle", " --status STATUS"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
