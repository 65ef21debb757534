package admin

import (
	"context"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
)

func (s *Server) showReport(ctx context.Context, q query) (api.Report, error) {
	f := model.ReportFilter{Since: q.time("since"), Until: q.time("until"), Source: q.Get("source"), Timeout: q.duration("within")}
	if q.Has("until") && !f.Until.After(f.Since) {
		return api.Report{}, badRequest("until must be later than since; the day of until is not included")
	}
	zone := q.zone()
	if q.flag("by_day") {
		f.Days = zone
	}
	report, err := s.store.Query.Report(ctx, f)
	return api.Report{
		Since: f.Since.In(zone), Until: f.Until.In(zone), Zone: zone.String(), Rows: listOf(report.Rows, reportRowOf),
		TestPayments: report.TestPayments, PartialUntil: report.PartialUntil,
	}, err
}

func reportRowOf(r model.ReportRow) api.ReportRow {
	return api.ReportRow{
		Day: r.Day, Source: r.Source, Kind: r.Kind, Outcome: r.Outcome, Currency: r.Currency, Payments: r.Payments,
		Received: payment.Amount{Value: r.Received, Currency: r.Currency}.Text(),
		Refunded: payment.Amount{Value: r.Refunded, Currency: r.Currency}.Text(),
	}
}
