package ledger

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
)

// This file decides which lookups come next, and gives each to one node.

// The values of the column ask_rank.
const (
	rankUrgent = 1 + iota
	rankRoutine
)

// awaitsAnswer is the due_at of a payment that is not announced until the API has been asked.
const awaitsAnswer = -1

// An asking is the schedule of a payment's next lookup: its columns ask_at, ask_rank and ask_lease.
type asking struct{ at, rank, lease int64 }

// nextAsking returns those columns for the payment as it is now. While a lookup is leased, they stay as they are.
func (a *account) nextAsking(now int64) asking {
	if a.asking.lease != 0 {
		return a.asking
	}
	at, urgent := a.NextLookup(db.FromMillis(a.createdAt), db.FromMillis(now))
	next := asking{at: db.Millis(at), rank: rankRoutine}
	if urgent {
		next.rank = rankUrgent
	}
	switch q := a.Inquiry; {
	case next.at == 0:
	case q.FailingSince != 0 && q.FailingSince <= now: // Otherwise the clock has been set back.
		next.at = max(next.at, q.RetryAt)
	case urgent && a.asking.rank == rankUrgent && a.asking.at != 0:
		next.at = min(next.at, a.asking.at) // It keeps its place in the queue.
	}
	return next
}

// leaseAhead is how far ahead of the rate limit questions are leased. Within that time, a later and more urgent
// question cannot pass them.
const leaseAhead = 200 * time.Millisecond

// LeaseQuestions leases the lookups of a source that are due, the most urgent first. It leases none while the rate limit
// is used up, and only one now and then while the API is down.
func (s *Store) LeaseQuestions(ctx context.Context, settings model.LedgerSources, r model.QuestionRequest) ([]model.Question, error) {
	due, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) []model.Question {
		row, _ := readAPI(q, sourceID(q, r.Source), "")
		now := q.Clock().UnixMilli()
		allowed := row.allow(r, now)
		if row.probeAt == 0 || allowed.Limit == 0 {
			return dueQuestions(q, row.source, allowed, now)
		}
		// During an outage, one lookup at a time probes the API. It is picked at random, because the first one may be
		// what makes the API fail.
		allowed.Limit = r.Limit
		due := dueQuestions(q, row.source, allowed, now)
		rand.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
		return due
	})
	if len(due) == 0 {
		return nil, db.Wrap("look for lookups that are due", err)
	}
	leased, err := db.Write(ctx, s.parts.DB, db.SharedLock, func(t *db.Tx) (leased []model.Question) {
		if slices.ContainsFunc(due, func(q model.Question) bool { return q.OfPayment }) {
			s.begin(t, settings)
		}
		row := lockAPI(t, sourceID(t.Conn, r.Source))
		allowed := row.allow(r, t.Now)
		for _, q := range due {
			if len(leased) == allowed.Limit || q.Unknown && allowed.UnknownLimit == 0 {
				break
			}
			q.Token, q.LeasedAt = 1+rand.Int64N(1<<62), db.FromMillis(t.Now)
			if !lease(t, row.source, q, t.Now+r.Lease.Milliseconds()) {
				continue
			}
			leased = append(leased, q)
			if q.Unknown {
				allowed.UnknownLimit--
				row.unknownAt = max(row.unknownAt, t.Now-leaseAhead.Milliseconds()/2) + 2*r.Interval.Milliseconds()
			}
			if row.probeAt != 0 {
				row.scheduleProbe(t.Now)
			}
		}
		row.save(t)
		return leased
	})
	return leased, db.Wrap("lease lookups", err)
}

// allow lowers a request's limits to what the API may be asked now. Unknown ids get at most half of the rate.
func (row *apiRow) allow(r model.QuestionRequest, now int64) model.QuestionRequest {
	row.followClock(now, r.Interval)
	fitting := func(from int64, interval time.Duration) int {
		room := now + leaseAhead.Milliseconds() - max(from, now)
		if room < 0 {
			return 0
		}
		return 1 + int(room/interval.Milliseconds())
	}
	r.Limit, r.UnknownLimit = min(r.Limit, fitting(row.nextAt, r.Interval)), min(r.UnknownLimit, fitting(row.unknownAt, 2*r.Interval))
	switch {
	case row.pausedUntil > now, row.probeAt > now:
		r.Limit = 0
	case row.probeAt != 0:
		r.Limit = min(r.Limit, 1)
	}
	return r
}

func dueQuestions(q *db.Conn, source int64, r model.QuestionRequest, now int64) (due []model.Question) {
	payments := func(rank int64) {
		if len(due) >= r.Limit {
			return
		}
		next := model.Question{Source: r.Source, OfPayment: true}
		var text string
		var sum int64
		for range q.Query(`SELECT kind, name, record, checksum FROM {payments}`+q.IndexedBy("payments_ask")+`
			WHERE source = $1 AND ask_rank = $2 AND ask_at > 0 AND ask_at <= $3 ORDER BY ask_at LIMIT $4`,
			source, rank, now, r.Limit-len(due)).Each(&next.Kind, &next.ID, &text, &sum) {
			record, _ := DecodeRecord("", "", text, sum)
			next.Account = record.Account
			due = append(due, next)
		}
	}
	hints := func(rank int64, order string) {
		if len(due) >= r.Limit {
			return
		}
		next := model.Question{Source: r.Source, Hint: payment.Hint{Kind: payment.KindPayment}, Unknown: rank >= rankNew}
		due = append(due, db.All(q.Query(`SELECT request, name, account FROM {hints}`+q.IndexedBy("hints_due")+`
			WHERE source = $1 AND rank = $2 AND due_at <= $3 ORDER BY due_at `+order+` LIMIT $4`,
			source, rank, now, r.Limit-len(due)), &next, &next.Request, &next.ID, &next.Account)...)
	}
	payments(rankUrgent)
	hints(rankKnown, "")
	payments(rankRoutine)
	hints(rankOrder, "")
	r.Limit = min(r.Limit, len(due)+r.UnknownLimit)
	// After a flood, a genuine hint is among the newest. The oldest get a share too, so that none waits for ever.
	switch rand.IntN(4) {
	case 0:
		hints(rankRetried, "")
		hints(rankNew, "DESC")
	case 1:
		hints(rankNew, "")
		hints(rankRetried, "")
	default:
		hints(rankNew, "DESC")
		hints(rankRetried, "")
	}
	return due
}

// lease returns false if another node was first, or if the question is no longer needed.
func lease(t *db.Tx, source int64, q model.Question, until int64) bool {
	if q.OfPayment {
		return t.Exec(`UPDATE {payments}`+t.IndexedBy("payments_name")+` SET ask_at = $1, ask_lease = $2
			WHERE name = $3 AND source = $4 AND kind = $5 AND ask_at > 0 AND ask_at <= $6`,
			until, q.Token, q.ID, source, string(q.Kind), t.Now) > 0
	}
	// Another provider may use the same id, so only this source's own payment ends an order's hint.
	if q.Request == "" {
		deleted := t.Exec(`DELETE FROM {hints}`+whereHint+` AND EXISTS (SELECT 1 FROM {payments}`+
			t.IndexedBy("payments_name")+` WHERE name = $3 AND source = $1 AND kind = 'payment')`, source, q.Request, q.ID)
		if deleted > 0 {
			return false
		}
	}
	return t.Exec(`UPDATE {hints} SET due_at = $4, lease = $5, again = 0`+whereHint+` AND due_at <= $6 AND rank > 0`,
		source, q.Request, q.ID, until, q.Token, t.Now) > 0
}

// ExpireQuestions makes due the lookups that were leased when the store's only user stopped.
func ExpireQuestions(t *db.Tx) {
	t.Exec(`UPDATE {payments}`+t.IndexedBy("payments_ask")+` SET ask_at = $1, ask_lease = 0 WHERE ask_at > 0 AND ask_lease <> 0`, t.Now)
	t.Exec(`UPDATE {hints} SET due_at = $1, lease = 0 WHERE lease <> 0`, t.Now)
}
