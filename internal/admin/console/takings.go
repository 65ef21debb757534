package console

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/payment"
)

const takingsDays = 7

// A takingsPage is a table with a row for each currency and a column for each day, oldest first.
type takingsPage struct {
	Zone string
	Days []day
	Rows []takingsRow
	// IsPartial is set if the time ran out before the oldest days were counted.
	IsPartial    bool
	TestPayments int
	// Error is shown in place of the table, because the overview must show it too.
	Error string
}

type day struct {
	Date, Label, Link string
	IsCounted         bool
}

type takingsRow struct {
	Currency string
	Days     [takingsDays]takings
	Total    takings
}

// takings sums up the paid payments of one currency. Others counts those whose money is not to be relied on, by outcome.
type takings struct {
	Paid               int64
	Received, Refunded payment.Amount
	Others             map[string]int64
}

func showTakings(req *request) (takingsPage, error) {
	zone, known := api.ParseZone(req.r.FormValue("tz"))
	if !known {
		zone = time.UTC
	}
	p := takingsPage{Zone: zone.String(), Days: lastDays(zone)}
	params := url.Values{"since": {p.Days[0].Date}, "tz": {p.Zone}, "by_day": {"true"}, "within": {"20s"}}
	if req.isForPart() {
		params.Set("within", "1s")
	}
	report, err := get[api.Report](req, "reports/payments", params)
	if err == nil {
		err = p.fill(report, zone)
	}
	if err != nil {
		p.Error = err.Error()
	}
	return p, nil
}

func lastDays(zone *time.Location) (days []day) {
	// Days are counted in UTC, where each has 24 hours.
	year, month, today := time.Now().In(zone).Date()
	for back := takingsDays - 1; back >= 0; back-- {
		start := time.Date(year, month, today-back, 0, 0, 0, 0, time.UTC)
		d := day{Date: start.Format(time.DateOnly), Label: start.Format("Mon 2 Jan")}
		until := start.AddDate(0, 0, 1).Format(time.DateOnly)
		d.Link = withParams("/payments", new(url.URL), "since", d.Date, "until", until, "tz", zone.String())
		days = append(days, d)
	}
	return days
}

func (p *takingsPage) fill(report api.Report, zone *time.Location) error {
	p.IsPartial, p.TestPayments = !report.PartialUntil.IsZero(), int(report.TestPayments)
	// A day that was counted only in part would look like a day with few sales.
	lastMissed := report.PartialUntil.In(zone).Format(time.DateOnly)
	for i, d := range p.Days {
		p.Days[i].IsCounted = !p.IsPartial || d.Date > lastMissed
	}
	rows := map[string]takingsRow{}
	for _, r := range report.Rows {
		i := slices.IndexFunc(p.Days, func(d day) bool { return d.Date == r.Day && d.IsCounted })
		hasMoney := payment.Outcome(r.Outcome).Rank() >= payment.Underpaid.Rank()
		if i < 0 || payment.Kind(r.Kind) != payment.KindPayment || !hasMoney {
			continue
		}
		row := rows[r.Currency]
		row.Currency = r.Currency
		for _, sum := range []*takings{&row.Days[i], &row.Total} {
			if err := sum.add(r); err != nil {
				return fmt.Errorf("add up the report: %w", err)
			}
		}
		rows[r.Currency] = row
	}
	for _, currency := range slices.Sorted(maps.Keys(rows)) {
		p.Rows = append(p.Rows, rows[currency])
	}
	return nil
}

func (t *takings) add(r api.ReportRow) error {
	if payment.Outcome(r.Outcome) != payment.Paid {
		if t.Others == nil {
			t.Others = map[string]int64{}
		}
		t.Others[r.Outcome] += r.Payments
		return nil
	}
	received, err := decimal.NewFromString(r.Received)
	if err != nil {
		return err
	}
	refunded, err := decimal.NewFromString(r.Refunded)
	if err != nil {
		return err
	}
	t.Paid += r.Payments
	t.Received = payment.Amount{Value: t.Received.Value.Add(received), Currency: r.Currency}
	t.Refunded = payment.Amount{Value: t.Refunded.Value.Add(refunded), Currency: r.Currency}
	return nil
}
