package db

import (
	"cmp"
	"database/sql"
	"math"
	"strings"
	"time"
)

// ChunkRows bounds the rows that one transaction of a long task changes, so that arrivals never wait long behind it.
// SweepRows is the same for small rows. ScanRows bounds the rows that one query reads: a longer query would hold its
// snapshot, and keep the write-ahead log from being reused.
const (
	ChunkRows = 200
	SweepRows = 1000
	ScanRows  = 10_000
)

// Clean makes untrusted text fit any database, so that it cannot fail the commit that it shares with others.
func Clean(text string, limit int) string {
	text = text[:min(len(text), limit)]
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// Label cleans a short text that is kept to be shown and searched for. Identity and order rest on digests, so cutting a
// label merges no events.
func Label(text string) string { return Clean(text, 256) }

// Detail cleans a longer text, such as that of an audit record or an alert.
func Detail(text string) string { return Clean(text, 1024) }

// Bit is how both databases store a truth value.
func Bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// OrNull turns 0 into NULL.
func OrNull(n int64) sql.NullInt64 { return sql.NullInt64{Int64: n, Valid: n != 0} }

// Below turns the cursor of a list into an upper bound for ids. Cursor 0 starts the list, and is above every id.
func Below(cursor int64) int64 { return cmp.Or(cursor, math.MaxInt64) }

// Millis returns a time as it is stored. The zero time is stored as 0.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// FromMillis returns a stored time.
func FromMillis(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

// Time scans a stored time. 0 and NULL give the zero time.
func Time(into *time.Time) sql.Scanner { return timeScanner{into} }

type timeScanner struct{ into *time.Time }

func (s timeScanner) Scan(value any) error {
	var ms sql.NullInt64
	err := ms.Scan(value)
	*s.into = time.Time{}
	if ms.Int64 != 0 {
		*s.into = FromMillis(ms.Int64)
	}
	return err
}
