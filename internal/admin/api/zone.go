package api

import "time"

// ParseZone reads a time zone such as Europe/Berlin, or an offset such as +02:00.
func ParseZone(text string) (*time.Location, bool) {
	if t, err := time.Parse("-07:00", text); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(text, offset), true
	}
	// The zone of the gateway's machine may not be that of the caller.
	if text == "" || text == "Local" {
		return nil, false
	}
	zone, err := time.LoadLocation(text)
	return zone, err == nil
}

// startOfDay allows for the zones that change their clocks at midnight, so that midnight is skipped or comes twice.
func startOfDay(day time.Time, zone *time.Location) time.Time {
	midnight := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, zone)
	lastChange, nextChange := midnight.ZoneBounds()
	if midnight.Format(time.DateOnly) < day.Format(time.DateOnly) {
		return nextChange
	}
	if before := lastChange.Add(-time.Second); !lastChange.IsZero() && before.Format(time.DateOnly) == day.Format(time.DateOnly) {
		_, offset := before.Zone()
		return day.Add(-time.Duration(offset) * time.Second).In(zone)
	}
	return midnight
}
