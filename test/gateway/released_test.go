package gateway_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// A releasedEvent is an invented request, with the digests that a released version
// computed for it. Stores hold such digests, so never regenerate these lines. Add
// lines from the last release before changing a preset's event_id.
type releasedEvent struct {
	Provider string `json:"provider"`
	Case     string `json:"case"`
	// ID and Body are what the provider's signer is given, and Sent is the body that it sends.
	ID   string `json:"id"`
	Body string `json:"body"`
	Sent string `json:"sent"`

	Identity string `json:"identity"`
	// Fingerprint is empty where the signer adds a random nonce.
	Fingerprint string `json:"fingerprint,omitempty"`
	// ObjectKey is empty where that version found no object.
	ObjectKey string `json:"object_key,omitempty"`
}

func releasedEvents(t *testing.T) []releasedEvent {
	t.Helper()
	var events []releasedEvent
	for line := range strings.Lines(string(testenv.Must(os.ReadFile("testdata/released-events.jsonl"))(t))) {
		var e releasedEvent
		testenv.Check(t, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

func TestReleasedIdentitiesAreStillKnown(t *testing.T) {
	t.Parallel()
	signers, released := allSigners(t), releasedEvents(t)
	for _, name := range bodyPresets() {
		t.Run(name, func(t *testing.T) {
			v := presetVerifier(t, name, signers[name])
			events := slices.DeleteFunc(slices.Clone(released), func(e releasedEvent) bool { return e.Provider != name })
			if len(events) == 0 {
				t.Fatal("testdata/released-events.jsonl has no request of this preset")
			}
			for _, want := range events {
				got, _ := signedEvent(t, v, signers[name], want.ID, want.Body)
				known := []string{toHex(got.Identity[:])}
				for _, former := range got.FormerIdentities {
					known = append(known, toHex(former[:]))
				}
				if !slices.Contains(known, want.Identity) {
					t.Errorf("%s: the stored identity %s is not among %s", want.Case, want.Identity, known)
				}
				if want.Fingerprint != "" && toHex(got.Fingerprint[:]) != want.Fingerprint {
					t.Errorf("%s: the fingerprint has changed", want.Case)
				}
				if want.ObjectKey != "" && toHex(got.ObjectKey[:]) != want.ObjectKey {
					t.Errorf("%s: the object's key has changed", want.Case)
				}
				if c := got.Compare([]byte(want.Sent)); c.Identity != got.Identity || len(c.Differs) > 0 {
					t.Errorf("%s: the stored body is taken for another event: %+v", want.Case, c)
				}
			}
		})
	}
}
