package model

import (
	"time"

	"github.com/shopspring/decimal"
)

// A ReportFilter chooses the payments to sum up, by [Money.DatedAt].
type ReportFilter struct {
	// Since is included and Until is not. Until and Source may be zero.
	Since, Until time.Time
	Source       string
	// Days, unless it is nil, gives each day of that zone its own rows.
	Days *time.Location
	// Timeout, unless it is 0, ends the count after about that long. The latest payments are counted first.
	Timeout time.Duration
}

// A Report sums up payments.
type Report struct {
	Rows []ReportRow
	// TestPayments counts the payments that are left out because they are in review as test payments.
	TestPayments int64
	// PartialUntil is set if the time ran out. Payments up to that time are missing.
	PartialUntil time.Time
}

// A ReportKey is what the payments of one row have in common. Day is a date, or empty.
type ReportKey struct{ Day, Source, Kind, Outcome, Currency string }

// A ReportRow holds sums in one currency. A refund in another currency than its payment's is in that currency's row.
type ReportRow struct {
	ReportKey
	Payments           int64
	Received, Refunded decimal.Decimal
}
