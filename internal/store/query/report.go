package query

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// Report sums up payments. The sums are made here, because SQLite would add them as floats.
func (s *Store) Report(ctx context.Context, f model.ReportFilter) (model.Report, error) {
	t := tally{filter: f, rows: map[model.ReportKey]*model.ReportRow{}, datedAt: math.MaxInt64}
	if !f.Until.IsZero() {
		t.datedAt = f.Until.UnixMilli()
	}
	waitCtx, cancel := forWaits(ctx, f.Timeout)
	defer cancel()
	for first, more := true, true; more; first = false {
		endTurn, ok := s.takeTurn(waitCtx, first)
		if !ok {
			t.PartialUntil = db.FromMillis(t.datedAt)
			return t.result(), ctx.Err()
		}
		var err error
		more, err = db.Read(ctx, s.db, t.readSome)
		endTurn()
		if err != nil {
			return model.Report{}, db.Wrap("sum up payments", err)
		}
	}
	return t.result(), nil
}

// A tally is a report under way. It has counted the payments from datedAt and id on.
type tally struct {
	model.Report
	filter      model.ReportFilter
	rows        map[model.ReportKey]*model.ReportRow
	datedAt, id int64
}

// readSome counts the next payments, newest first, and reports whether there may be more.
func (t *tally) readSome(q *db.Conn) (more bool) {
	var key model.ReportKey
	var review payment.Review
	var received, refunded, refundedCurrency string
	var chosen bool
	count := 0
	// The source is not a condition, so that one query reads a bounded number of rows.
	for range q.Query(`
		SELECT p.dated_at, p.id, $1 = '' OR p.source = coalesce(`+routes.SourceID("$1")+`, 0),
			(SELECT name FROM {sources} WHERE id = p.source),
			p.kind, p.outcome, p.review, p.currency, p.received, p.refunded, p.refunded_currency
		FROM {payments} p`+q.IndexedBy("payments_dated")+`
		WHERE p.dated_at >= $2 AND p.dated_at <= $3 AND (p.dated_at < $3 OR p.id < $4)
		ORDER BY p.dated_at DESC, p.id DESC LIMIT $5`,
		db.Label(t.filter.Source), t.filter.Since.UnixMilli(), t.datedAt, t.id, db.ScanRows).
		Each(&t.datedAt, &t.id, &chosen, &key.Source, &key.Kind, &key.Outcome, &review, &key.Currency,
			&received, &refunded, &refundedCurrency) {
		count++
		if !chosen {
			continue
		}
		if review == payment.ReviewTestPayment {
			t.TestPayments++
			continue
		}
		if t.filter.Days != nil {
			key.Day = time.UnixMilli(t.datedAt).In(t.filter.Days).Format(time.DateOnly)
		}
		row := t.row(key)
		row.Payments++
		row.Received = row.Received.Add(t.amount(q, received))
		if amount := t.amount(q, refunded); amount.IsPositive() {
			key.Currency = cmp.Or(refundedCurrency, key.Currency)
			row = t.row(key)
			row.Refunded = row.Refunded.Add(amount)
		}
	}
	return count == db.ScanRows
}

// amount reads a stored amount. One that is damaged fails the report, because a wrong total is worse than none.
func (t *tally) amount(q *db.Conn, text string) decimal.Decimal {
	if text == "" {
		return decimal.Zero
	}
	// A sum of transfers may have a few more digits than one amount, but it never has an exponent.
	value, err := decimal.NewFromString(text)
	if err != nil || value.Exponent() > 0 || int(-value.Exponent()) > len(text) {
		q.Fail(fmt.Errorf("a stored amount of the payment with the ref %d is damaged", t.id))
		return decimal.Zero
	}
	return value
}

func (t *tally) row(key model.ReportKey) *model.ReportRow {
	if t.rows[key] == nil {
		t.rows[key] = &model.ReportRow{ReportKey: key}
	}
	return t.rows[key]
}

func (t *tally) result() model.Report {
	for _, row := range t.rows {
		t.Rows = append(t.Rows, *row)
	}
	slices.SortFunc(t.Rows, func(a, b model.ReportRow) int {
		return slices.Compare(
			[]string{a.Day, a.Source, a.Kind, a.Outcome, a.Currency}, []string{b.Day, b.Source, b.Kind, b.Outcome, b.Currency})
	})
	return t.Report
}
