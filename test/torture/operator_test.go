//go:build linux

package torture

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// operate runs a command until it succeeds, as an operator would while nodes are still coming back.
func (w *world) operate(args ...string) (output []byte) {
	for end := time.Now().Add(2 * time.Minute); ; time.Sleep(300 * time.Millisecond) {
		w.awaitNodes()
		var problem bytes.Buffer
		command := w.cli(w.gateways[0], args...)
		command.Stderr = &problem
		output, err := command.Output()
		if err == nil {
			return output
		}
		if time.Now().After(end) {
			w.t.Fatalf("postern %v: %v\n%s%s", args, err, output, &problem)
		}
	}
}

// listed runs a command that prints an object on each line.
func listed[T any](w *world, args ...string) (items []T) {
	for line := range bytes.Lines(w.operate(append(args, "--json")...)) {
		var item T
		testenv.Check(w.t, json.Unmarshal(line, &item))
		items = append(items, item)
	}
	return items
}

// sync runs "payments sync", and counts the payments that it has added or changed.
func (w *world) sync(since time.Time, flags ...string) {
	for _, source := range shops {
		args := []string{"payments", "sync", "--source", source, "--since", fmt.Sprint(since.Unix()), "--json"}
		output := bytes.TrimSpace(w.operate(append(args, flags...)...))
		var last struct{ Missing, Changed int64 }
		testenv.Check(w.t, json.Unmarshal(output[bytes.LastIndexByte(output, '\n')+1:], &last))
		w.tally.madeGood.Add(last.Missing + last.Changed)
	}
}

// resend is what a provider does when an operator asks for an event again.
func (s *sender) resend(ctx context.Context, e event) {
	s.tally.resent.Add(1)
	s.insist(ctx, s.gateways, s.signer(e))
}
