package ledger

import (
	"encoding/json"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
)

// A FailedLookup is an entry whose error may quote the answer of a provider's API. No outcome depends on such an entry.
type FailedLookup struct {
	model.LookupNote
	source, payment, number int64
}

// FailedLookups returns the failed lookups of the payments with these row numbers.
func FailedLookups(q *db.Conn, payments []int64) (failed []FailedLookup) {
	var l FailedLookup
	var text string
	var sum int64
	for range q.Query(`
		SELECT p.source, e.payment, e.number, e.data, e.checksum FROM {payments} p CROSS JOIN {entries} e
		WHERE p.id`+q.In("$1")+` AND e.payment = p.id AND e.kind = $2`, payments, EntryLookup).
		Each(&l.source, &l.payment, &l.number, &text, &sum) {
		l.LookupNote, _ = DecodeLookup(q.DecodeText(codec.LookupNote.At(l.payment, l.number), text), sum)
		if l.Error != "" {
			failed = append(failed, l)
		}
	}
	return failed
}

// ReplaceError replaces the lookup's error. It also replaces the last error of the source's API, if that is the same
// text. It needs the exclusive lock.
func (l FailedLookup) ReplaceError(t *db.Tx, replacement string) {
	var last string
	cell := codec.APIError.At(l.source)
	t.Query(`SELECT error FROM {provider_apis} WHERE source = $1`, l.source).One(&last)
	if t.DecodeText(cell, last) == l.Error {
		t.Overwrite(`UPDATE {provider_apis} SET error = $1 WHERE source = $2`, t.EncodeText(cell, replacement), l.source)
	}
	l.Error = replacement
	text, err := json.Marshal(l.LookupNote)
	t.Fail(err)
	t.Overwrite(`UPDATE {entries} SET data = $1, checksum = $2 WHERE payment = $3 AND number = $4`,
		t.EncodeText(codec.LookupNote.At(l.payment, l.number), string(text)), checksum(string(text)), l.payment, l.number)
}
