package ledger

import (
	"context"
	"fmt"
	"math"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// This file checks payments again when time has passed, or when their settings have changed.

// EndWaits ends the waits for an order id that are over. It returns whether more may be over.
func (s *Store) EndWaits(ctx context.Context, settings model.LedgerSources, name string) (model.ReadResult, error) {
	due, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) []int64 {
		// A wait that ends too far ahead was begun before the clock was set back.
		now := q.Clock()
		return q.Query(`SELECT id FROM {payments} WHERE source = `+routes.SourceID("$1")+`
			AND due_at > 0 AND (due_at <= $2 OR due_at > $3) ORDER BY due_at LIMIT $4`,
			name, now.UnixMilli(), now.Add(2*payment.OrderWait).UnixMilli(), db.ChunkRows).Ints()
	})
	if len(due) == 0 {
		return model.ReadResult{}, db.Wrap("look for ended waits", err)
	}
	changes, err := s.recheckAll(ctx, settings, name, due, func(*account) string { return "wait" })
	return model.ReadResult{More: len(due) == db.ChunkRows, Changes: changes}, db.Wrap("end waits", err)
}

// ApplyPolicy checks some of a source's payments in review again, if its settings have changed since their last check.
func (s *Store) ApplyPolicy(ctx context.Context, settings model.LedgerSources, r model.ReadRequest) (model.ReadResult, error) {
	result, source := model.ReadResult{Last: r.After}, settings[r.Source]
	outdated, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) (ids []int64) {
		var text, scope string
		var sum int64
		for range q.Query(`SELECT id, record, checksum, scope FROM {payments} WHERE source = `+routes.SourceID("$1")+`
			AND review <> '' AND id > $2 ORDER BY id LIMIT $3`, r.Source, r.After, db.ChunkRows).
			Each(&result.Last, &text, &sum, &scope) {
			result.More = true
			if p, _ := DecodeRecord("", "", text, sum); !p.Policy.Equal(source.Policy) || scope != source.Scope {
				ids = append(ids, result.Last)
			}
		}
		return ids
	})
	if len(outdated) > 0 {
		name := func(a *account) string { return fmt.Sprint("settings ", a.Policy, source.Policy) }
		result.Changes, err = s.recheckAll(ctx, settings, r.Source, outdated, name)
	}
	return result, db.Wrap("check payments in review", err)
}

// ScheduleLookups schedules some of a source's recent open payments anew, if its settings have changed since they were
// saved. The request's After and the result's Last are times of creation.
func (s *Store) ScheduleLookups(ctx context.Context, settings model.LedgerSources, r model.ReadRequest) (model.ReadResult, error) {
	result, policy := model.ReadResult{Last: r.After}, settings[r.Source].Policy
	outdated, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) (ids []int64) {
		source, after := sourceID(q, r.Source), max(r.After, q.Clock().Add(-policy.AskAfter-payment.FollowOrders).UnixMilli())
		open := ` FROM {payments}` + q.IndexedBy("payments_open") + ` WHERE source = $1 AND open = 1 AND created_at > $2`
		until := int64(math.MaxInt64)
		result.More = q.Query(`SELECT created_at`+open+` ORDER BY created_at LIMIT 1 OFFSET $3`, source, after, db.ChunkRows).One(&until)
		if result.More {
			result.Last = until
		}
		var id, sum int64
		var text string
		for range q.Query(`SELECT id, record, checksum`+open+` AND created_at <= $3`, source, after, until).Each(&id, &text, &sum) {
			if p, _ := DecodeRecord("", "", text, sum); !p.Policy.Equal(policy) {
				ids = append(ids, id)
			}
		}
		return ids
	})
	if len(outdated) > 0 {
		result.Changes, err = s.recheckAll(ctx, settings, r.Source, outdated, func(*account) string { return "lookup" })
	}
	return result, db.Wrap("schedule lookups", err)
}

func (s *Store) recheckAll(
	ctx context.Context, settings model.LedgerSources, source string, ids []int64, causeOf func(*account) string,
) ([]model.PaymentChange, error) {
	return s.write(ctx, settings, func(t *tx) {
		accounts := t.load("", `p.id`+t.In("$1")+` AND p.source = $2`, ids, t.sourceNamed(source).ID)
		t.loadReports(accounts...)
		for _, a := range accounts {
			t.recheck(a, cause{name: causeOf(a)})
		}
		t.finish(nil)
	})
}
