package retention

import (
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/store/alertstore"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/ledger"
)

// This file removes the texts of apps, services and providers' APIs, which may quote a payload or name the customer.

// erasedError takes the place of an error.
const erasedError = "the error was erased with the payload"

type attempt struct {
	event, destination, number int64
	// failure is the error that the attempt keeps.
	failure string
}

// quotes are the texts that some events' deliveries have left.
type quotes struct {
	attempts []attempt
	// filtered has an event's row once for each reason that quotes it.
	filtered []int64
}

func (found quotes) count() int { return len(found.attempts) + len(found.filtered) }

func findQuotes(q *db.Conn, events []int64) (found quotes) {
	for part := range slices.Chunk(events, db.SweepRows) {
		var a attempt
		var status int
		var hasResponse bool
		failure := q.Text(&a.failure, func() codec.Cell { return codec.AttemptError.At(a.event, a.destination, a.number) })
		for range q.Query(`
			SELECT event, destination, number, error, http_status, response <> '' FROM {attempts} WHERE event`+q.In("$1"), part).
			Each(&a.event, &a.destination, &a.number, failure, &status, &hasResponse) {
			// The error of a consumer or a handler is its own text.
			isOurs := slices.Contains([]string{"", "answered " + strconv.Itoa(status), erasedError}, a.failure)
			if !isOurs {
				a.failure = erasedError
			}
			if !isOurs || hasResponse {
				found.attempts = append(found.attempts, a)
			}
		}
		found.filtered = append(found.filtered,
			q.Query(`SELECT event FROM {filtered} WHERE event`+q.In("$1")+` AND found <> ''`, part).Ints()...)
	}
	return found
}

func (found quotes) erase(t *db.Tx) {
	for _, a := range found.attempts {
		t.Overwrite(`UPDATE {attempts} SET response = '', error = $1 WHERE event = $2 AND destination = $3 AND number = $4`,
			t.EncodeText(codec.AttemptError.At(a.event, a.destination, a.number), a.failure), a.event, a.destination, a.number)
	}
	for _, event := range found.filtered {
		filters.Erase(t, event)
	}
}

// failures are the errors of the questions that were asked about some payments.
type failures struct {
	// findings has the object and number of each.
	findings [][2]int64
	lookups  []ledger.FailedLookup
}

func (found failures) count() int { return len(found.findings) + len(found.lookups) }

func findErrors(q *db.Conn, payments, objects []int64) (found failures) {
	if len(objects) == 0 {
		return found
	}
	var key [2]int64
	var text string
	for range q.Query(`SELECT object, number, error FROM {findings} WHERE object`+q.In("$1")+` AND error <> ''`, objects).
		Each(&key[0], &key[1], q.Text(&text, func() codec.Cell { return codec.FindingError.At(key[:]...) })) {
		if text != erasedError {
			found.findings = append(found.findings, key)
		}
	}
	found.lookups = slices.DeleteFunc(ledger.FailedLookups(q, payments), func(l ledger.FailedLookup) bool {
		return l.Error == erasedError
	})
	return found
}

func (found failures) erase(t *db.Tx) {
	for _, key := range found.findings {
		t.Overwrite(`UPDATE {findings} SET error = $1 WHERE object = $2 AND number = $3`,
			t.EncodeText(codec.FindingError.At(key[:]...), erasedError), key[0], key[1])
	}
	for _, l := range found.lookups {
		l.ReplaceError(t, erasedError)
	}
}

// An alert says one of these before it quotes an error, or the names of a payload's fields.
const (
	lastError  = " The last error: "
	fieldNames = " They differ from the first event in: "
)

// eraseInAlerts removes what alerts quote of some events and lookups.
func eraseInAlerts(t *db.Tx, events []int64, lookups []ledger.FailedLookup) {
	ids, sources := map[string]bool{}, map[string]bool{}
	for _, e := range readEvents(t.Conn, events) {
		ids[e.id], sources[e.sourceName] = true, true
	}
	for _, a := range alertstore.All(t.Conn) {
		before, quoted, _ := strings.Cut(a.Summary, lastError)
		// An alert about lookups names no event, and may have changed the error's text. If it still fires, it gets the next.
		mayQuoteLookup := a.About.Event == "" && len(lookups) > 0
		if quoted != "" && quoted != erasedError && (ids[a.About.Event] || mayQuoteLookup) {
			a.Summary = before + lastError + erasedError
			alertstore.ReplaceSummary(t, a)
		}
		// The names may come from any event of the source. An alert that still fires gets those of the others back.
		if before, _, found := strings.Cut(a.Summary, fieldNames); found && (sources[a.Source] || ids[a.About.Event]) {
			a.Summary = before
			alertstore.ReplaceSummary(t, a)
		}
	}
}
