package savedlog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/keys"
)

// Each pattern also matches the shorter wording of released versions.
var (
	holderText = regexp.MustCompile(`^(?:source (\S+)|client (\S+) of API (\S+))$`)
	namedKey   = regexp.MustCompile(`^(added|retired) (\S+) \((?:fingerprint )?([0-9a-f]{12}|jwks)\)`)
	keyEnd     = regexp.MustCompile(`^(?:key )?(\S+) (?:has no end|ends at (\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?: UTC|Z))`)
)

// A KeyHistory is the last that some records say about one key.
type KeyHistory struct {
	keys.Decision
	// Added is set if they have stored the key, and Decided if they have retired it or changed its end.
	Added, Decided bool
	// Records are those that name the key.
	Records []Key
}

// KeyHistories follows each key through records that are sorted. It also returns the records that it cannot read.
// Renamed has the present name of each source, by its former names.
func KeyHistories(records []api.Record, renamed map[string]string) (all []*KeyHistory, unreadable []api.Record) {
	for _, r := range records {
		verb, isKeys := strings.CutPrefix(r.Action, "keys.")
		if !isKeys || !slices.Contains([]string{"add", "rotate", "extend", "end", "retire", "undo"}, verb) {
			continue
		}
		names := holderText.FindStringSubmatch(r.Subject)
		if names == nil {
			unreadable = append(unreadable, r)
			continue
		}
		holder := keys.Holder{Source: cmp.Or(renamed[names[1]], names[1]), Client: names[2], API: names[3]}
		isRead := false
		for part := range strings.SplitSeq(r.Detail, "; ") {
			if readPart(&all, holder, r, part) {
				isRead = true
			}
		}
		if !isRead {
			unreadable = append(unreadable, r)
		}
	}
	return all, unreadable
}

func readPart(all *[]*KeyHistory, holder keys.Holder, r api.Record, part string) bool {
	// After a restore, an id may go to another secret. A part without a fingerprint is about the latest key with the id.
	find := func(id, fingerprint string) (found *KeyHistory) {
		for _, h := range *all {
			if h.Holder == holder && h.ID == id && (fingerprint == "" || h.Fingerprint == fingerprint) {
				found = h
			}
		}
		if found == nil {
			found = &KeyHistory{Decision: keys.Decision{Holder: holder, ID: id, Fingerprint: fingerprint}}
			*all = append(*all, found)
		}
		found.Records = append(found.Records, KeyOf(r))
		if !found.Retired {
			found.At = r.At
		}
		return found
	}
	if match := namedKey.FindStringSubmatch(part); match != nil {
		h := find(match[2], match[3])
		if match[1] == "added" {
			h.Added = true
			return true
		}
		h.Retired, h.Decided = true, true
		// The retirement replaces an end that was recorded for the id alone.
		*all = slices.DeleteFunc(*all, func(other *KeyHistory) bool {
			return other.Holder == holder && other.ID == h.ID && other.Fingerprint == ""
		})
		return true
	}
	match := keyEnd.FindStringSubmatch(part)
	if match == nil {
		return false
	}
	end, err := time.Parse(time.DateTime, match[2]+" "+match[3])
	if err != nil && match[2] != "" {
		return false
	}
	h := find(match[1], "")
	h.End, h.Decided, h.Rotated = end, true, r.Action == "keys.rotate"
	return true
}
