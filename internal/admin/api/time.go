package api

import (
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/yamlread"
)

// TimeFormats lists what [ParseDate] reads, for an error or a help text.
const TimeFormats = "a date such as 2027-01-31, a time such as 2027-01-31 23:20, RFC 3339, Unix seconds, or now"

// ParseTime reads one of the [TimeFormats]. A date means the start of its day. A time without a zone is in UTC.
func ParseTime(text string) (time.Time, bool) { return parseTimeIn(text, time.UTC) }

func parseTimeIn(text string, zone *time.Location) (time.Time, bool) {
	// A time that was copied from a page may have any kind of space in it.
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if text == "NOW" {
		return time.Now(), true
	}
	const year5000 = 95617584000
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds >= 0 && seconds < year5000 {
		return time.Unix(seconds, 0), true
	}
	if inUTC, found := strings.CutSuffix(text, " UTC"); found {
		text, zone = inUTC, time.UTC
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return startOfDay(day, zone), true
	}
	text = strings.Replace(text, "T", " ", 1)
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, offset := range []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700"} {
			if t, err := time.ParseInLocation(time.DateOnly+" "+clock+offset, text, zone); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

// ParseDate is like ParseTime, but rejects numbers such as 2027 and 20270131. As Unix seconds they would be in 1970,
// and a filter with them would match everything.
func ParseDate(text string) (time.Time, bool) { return parseDateIn(text, time.UTC) }

func parseDateIn(text string, zone *time.Location) (time.Time, bool) {
	t, ok := parseTimeIn(text, zone)
	seconds, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return t, ok && (seconds == 0 || seconds >= 1e8)
}

// ParsePast is like ParseDate, but also reads an age such as "2h" or "2h ago".
func ParsePast(text string) (time.Time, bool) { return ParsePastIn(text, time.UTC) }

// ParsePastIn is like ParsePast, but a date or a time that names no zone is in the given zone.
func ParsePastIn(text string, zone *time.Location) (time.Time, bool) {
	if age, ok := yamlread.ParseDuration(strings.TrimSuffix(text, " ago")); ok {
		return time.Now().Add(-age), true
	}
	return parseDateIn(text, zone)
}
