package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) paymentsReportCommand() *cobra.Command {
	command := newCommand("report --since TIME", "Sum up payments by source, kind, outcome and currency",
		"Sum up what was received and refunded. A payment counts on the day when it was paid, with all of its refunds.",
		"payments report --since 2027-01-01 --until 2027-02-01", "payments report --since 7d --by-day --csv > week.csv")
	periodFlags(command)
	byDay := command.Flags().Bool("by-day", false, "give each day its own rows")
	a.sourceFlag(command, new(string), "only payments of this source")
	a.remote(command, func(r remote) error {
		useLocalZone(&r)
		report, err := client.Call[api.Report](r.ctx, r.client, http.MethodGet, "reports/payments", r.query, nil)
		if err == nil {
			err = a.printReport(report, *byDay)
		}
		if report.TestPayments > 0 {
			fmt.Fprintf(a.stderr, "Left out: %s in review.\n", count(report.TestPayments, "test payment"))
		}
		return err
	})
	a.csvFlag(command)
	return command
}

func (a *app) printReport(report api.Report, byDay bool) error {
	if a.json {
		return printJSON(a.stdout, report.Rows...)
	}
	text, amount := safetext.Cell, safetext.NumberCell
	header := "day source kind outcome currency payments received refunded"
	if !a.csv {
		text, amount, header = safetext.Line, safetext.Line, strings.ToUpper(header)
	}
	rows := [][]string{strings.Fields(header)}
	for _, r := range report.Rows {
		rows = append(rows, []string{
			r.Day, text(r.Source), r.Kind, r.Outcome, text(r.Currency), number(r.Payments), amount(r.Received), amount(r.Refunded),
		})
	}
	for i := 0; i < len(rows) && !byDay; i++ {
		rows[i] = rows[i][1:]
	}
	if a.csv {
		return csv.NewWriter(a.stdout).WriteAll(rows)
	}
	period := "from " + report.Since.Format(time.RFC3339)
	if !report.Until.IsZero() {
		period += " until " + report.Until.Format(time.RFC3339)
	}
	if len(report.Rows) == 0 {
		fmt.Fprintf(a.stderr, "There are no payments %s.\n", period)
		return nil
	}
	t := newTable(a.stdout)
	for _, row := range rows {
		t.row(row...)
	}
	fmt.Fprintf(a.stderr, "Payments %s (%s):\n", period, report.Zone)
	return t.Flush()
}

func paymentColumns() []string {
	return strings.Fields(`source provider kind payment_id order_id outcome review flags dated_at
		price price_currency due due_currency received received_currency refunded refunded_currency
		disputed disputed_currency credit credit_currency network transactions order_scope
		object_id object_kind status state events first_seen_at updated_at`)
}

// paymentCells returns the cells for [paymentColumns].
func paymentCells(r remote, p api.PaymentSummary) (cells []string) {
	texts := func(values ...string) {
		for _, value := range values {
			cells = append(cells, safetext.Cell(value))
		}
	}
	local := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.In(r.zone).Format(time.RFC3339)
	}
	m := cmp.Or(p.Money, new(api.Money))
	texts(p.Source, m.Provider, m.Kind, m.PaymentID, m.OrderID, m.Outcome, m.Review, strings.Join(m.Flags, " "), local(m.DatedAt))
	for _, amount := range []*inbox.Money{m.Price, m.Due, m.Received, m.Refunded, m.Disputed, m.Credit} {
		amount = cmp.Or(amount, new(inbox.Money))
		cells = append(cells, safetext.NumberCell(amount.Amount), safetext.Cell(amount.Currency))
	}
	texts(m.Network, strings.Join(m.Transactions, " "), m.OrderScope)
	texts(p.Name, p.Kind, p.Status, string(p.State), number(p.Events), local(p.FirstSeen), local(p.UpdatedAt))
	return cells
}
