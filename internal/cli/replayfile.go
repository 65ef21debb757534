package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/config"
)

// This file reads what "postern events export" has printed.

// readExport returns the events of an export, oldest first, each once. It also reads what jq makes of one: indented
// objects, or one list. Warn is told of what is read, but may not be what the user expects.
func readExport(raw []byte, warn func(text string)) ([]api.Event, error) {
	if bytes.HasPrefix(raw, []byte("\x1f\x8b")) {
		return nil, errors.New("it is compressed; unpack it first, as in: gunzip -c FILE | postern events replay -")
	}
	text := strings.TrimRight(config.FileText(raw), " \t\r\n")
	decoder := json.NewDecoder(strings.NewReader(text))
	isList := strings.HasPrefix(strings.TrimSpace(text), "[")
	if isList {
		_, _ = decoder.Token() // It is the bracket.
	}
	var events []api.Event
	line, counted := 1, 0
	for {
		start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], ", \t\r\n"))
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		if isList && text[start:] == "]" || !isList && start == len(text) {
			return oldestFirst(events), nil
		}
		e, err := readEvent(decoder)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if e.Text != nil && *e.Text != string(e.Body) {
			warn(fmt.Sprintf("line %d: body differs from body_b64, which is played; "+
				"to play a changed body, remove body_b64 and body_sha256", line))
		}
		e.Text, e.Variants, e.Deliveries, e.Repeats = nil, nil, nil, nil
		events = append(events, e)
	}
}

func readEvent(decoder *json.Decoder) (e api.Event, err error) {
	const expected = `give what "postern events export" prints, with one event on each line`
	switch err = decoder.Decode(&e); {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return e, errors.New("the file is cut off; export it again, or remove this event")
	case err != nil:
		return e, fmt.Errorf("this is not an event (%w); %s", err, expected)
	case e.ID == "" || e.Source == "" || e.ReceivedAt.IsZero():
		return e, errors.New("this is not an event, which has id, source and received_at; " + expected)
	case !e.ErasedAt.IsZero() || e.Damage != "":
		return e, nil
	case e.Body == nil && e.Text != nil:
		e.Body = []byte(*e.Text)
	case e.Body == nil && (e.BodyBytes > 0 || e.BodySHA256 == ""):
		return e, errors.New(`this event has no payload, as in the output of "postern events list"; ` + expected)
	}
	if digest := sha256.Sum256(e.Body); e.BodySHA256 != "" && !strings.EqualFold(e.BodySHA256, hex.EncodeToString(digest[:])) {
		return e, errors.New("the payload does not match body_sha256; if you have changed it, remove body_sha256")
	}
	return e, nil
}

// oldestFirst also drops the repeats that come from joining exports which overlap.
func oldestFirst(events []api.Event) []api.Event {
	// Events of the same millisecond keep the store's order. An export lists that backwards, unless it has been turned.
	rising := 0
	for i := 1; i < len(events); i++ {
		rising += events[i].ReceivedAt.Compare(events[i-1].ReceivedAt)
	}
	if rising <= 0 {
		slices.Reverse(events)
	}
	slices.SortStableFunc(events, func(a, b api.Event) int { return a.ReceivedAt.Compare(b.ReceivedAt) })

	type key struct {
		id     string
		digest [sha256.Size]byte
	}
	seen := map[key]bool{}
	return slices.DeleteFunc(events, func(e api.Event) bool {
		k := key{e.ID, sha256.Sum256(e.Body)}
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}
