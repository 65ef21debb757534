package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

func (r *rig) reports(query string, want ...string) api.Report {
	r.t.Helper()
	report := ask[api.Report](r, "GET reports/payments?"+query)
	var got []string
	for _, row := range report.Rows {
		got = append(got, strings.Trim(fmt.Sprint(row), "{ }"))
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		r.t.Errorf("%s gives\n%s\nwant\n%s", query, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return report
}

func sumUpPayments(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops)
	r.pay("shop", "a", "1", "paid", `"pay_currency":"ETH","received":"1.000000000000000001"`)
	r.pay("shop", "b", "2", "paid", `"pay_currency":"ETH","received":"0.2","refunded":"5"`)
	r.pay("shop", "c", "3", "expired", "")
	r.pay("shop", "d", "4", "paid", `"received":"20","test":true`)
	r.pay("shop", "e", "5", "paid", `"received":"20","kind":"payout"`)
	r.payByCard("6")
	report := r.reports("since=1h",
		"cards payment paid USD 1 20.00 5.00",
		"shop payment expired USD 1 0.00 0.00",
		"shop payment paid ETH 2 1.200000000000000001 0",
		"shop payment paid USD 0 0.00 5.00",
		"shop payout paid USD 1 20.00 0.00")
	if report.TestPayments != 1 {
		t.Errorf("%d test payments are left out", report.TestPayments)
	}

	// In Berlin, the 31st of March 2024 has 23 hours.
	for name, at := range map[string]string{
		"a": "2024-03-30T23:00:00Z", "b": "2024-03-31T22:00:00Z", "c": "2024-03-31T21:59:59Z", "pi_1": "2024-03-30T22:59:59Z",
	} {
		b.exec(`UPDATE @payments SET dated_at = $1 WHERE name = $2`, testenv.Must(time.Parse(time.RFC3339, at))(t).UnixMilli(), name)
	}
	const day = "since=2024-03-31&until=2024-04-01&tz=Europe/Berlin"
	r.reports(day, "shop payment expired USD 1 0.00 0.00", "shop payment paid ETH 1 1.000000000000000001 0")
	if got := r.paymentIDs(day); got != "c a" {
		t.Errorf("the payments of that day are %q", got)
	}
	r.reports("since=2024-01-01&until=2025-01-01&tz=Pacific/Auckland&by_day=true&source=cards",
		"2024-03-31 cards payment paid USD 1 20.00 5.00")
	for query, want := range map[string]string{
		"": "since is needed", "since=1d&tz=Berlin": "tz must be", "since=1d&until=2d": "until must be",
		"since=1d&source=shpo": "not found",
	} {
		testenv.Contains(t, fails(r, "GET reports/payments?"+query), want)
	}
}

// One read of the store ends among payments that have the same date.
func sumUpManyPayments(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops)
	r.pay("shop", "a", "1", "paid", `"received":"0.1"`)
	r.paymentIDs("")
	const copied = `source, provider, kind, name, record, checksum, entries, scope, order_id, outcome, review, flags, open,
		has_credit, currency, received, refunded, refunded_currency, conflict, due_at, created_at, updated_at`
	b.exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10500)
		INSERT INTO @payments (id, listed, dated_at, ` + copied + `)
		SELECT id + i, id + i, dated_at - i % 3, ` + copied + ` FROM n CROSS JOIN @payments`)
	r.reports("since=1h", "shop payment paid USD 10501 1050.10 0.00")
	if part := r.reports("since=1h&within=1ns", "shop payment paid USD 10000 1000.00 0.00"); part.PartialUntil.IsZero() {
		t.Error("a part is not marked as such")
	}
}
