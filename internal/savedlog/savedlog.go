// Package savedlog reads a saved audit log, and finds the retirements and erasures in it. It does no I/O.
//
// Old logs must stay readable, so the subjects and details that this package parses are part of the stored format.
package savedlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
)

// valueStart finds where reading can go on after damage: at a record or a page, also in the middle of a line. A quote in
// a JSON string is escaped, so no text in a record matches.
var valueStart = regexp.MustCompile(`\{\s*"(id|at|action|actor|records)"\s*:`)

// Read returns the records in the output of "postern audit list --json", oldest first and each once. It also reads
// several outputs in a row, a list of records, and the pages of the admin API. Damage describes the parts that it
// cannot read.
func Read(text string) (records []api.Record, damage []string) {
	// Each of several files that were joined may have had a byte order mark.
	const between = "[], \t\r\n\ufeff\x1a"
	var ends string
	for at := 0; ; {
		at = len(text) - len(strings.TrimLeft(text[at:], between))
		if at == len(text) {
			break
		}
		decoder := json.NewDecoder(strings.NewReader(text[at:]))
		found, next, err := readValue(decoder)
		if err == nil {
			records, ends, at = append(records, found...), next, at+int(decoder.InputOffset())
			continue
		}
		if len(damage) < maxDamage {
			damage = append(damage, fmt.Sprintf("line %d %v", 1+strings.Count(text[:at], "\n"), err))
		}
		skip := valueStart.FindStringIndex(text[at+1:])
		if skip == nil {
			break
		}
		at += 1 + skip[0]
	}
	if ends != "" {
		damage = append(damage, "the last page has a next_cursor, so the pages after it are missing")
	}
	return Sorted(records), damage
}

const maxDamage = 10

func readValue(decoder *json.Decoder) (records []api.Record, nextCursor string, err error) {
	var value struct {
		api.Record
		api.Audit
	}
	isRecord := func(r api.Record) bool { return r.Action != "" && !r.At.IsZero() }
	switch err := decoder.Decode(&value); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, "", errors.New("is cut off")
	case err != nil:
		return nil, "", fmt.Errorf("is not an audit record (%w)", err)
	case isRecord(value.Record):
		return []api.Record{value.Record}, "", nil
	case value.Records != nil && !slices.ContainsFunc(value.Records, func(r api.Record) bool { return !isRecord(r) }):
		return value.Records, value.NextCursor, nil
	}
	return nil, "", errors.New(`is not an audit record, which has "at" and "action"`)
}

// A Key tells records apart. The id is not enough, because a restored store uses its ids again.
type Key struct {
	id, at int64
	action string
}

// KeyOf returns a record's key.
func KeyOf(r api.Record) Key { return Key{r.ID, r.At.UnixMilli(), r.Action} }

// Sorted returns records oldest first, each once.
func Sorted(records []api.Record) []api.Record {
	sorted := slices.SortedStableFunc(slices.Values(records), func(a, b api.Record) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Action, b.Action))
	})
	return slices.CompactFunc(sorted, func(a, b api.Record) bool { return KeyOf(a) == KeyOf(b) })
}

// Matters reports whether repeating needs a record.
func Matters(r api.Record) bool {
	topic, verb, _ := strings.Cut(r.Action, ".")
	return topic == "keys" || topic == "restore" || verb == "erase"
}
