package api_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/postern/postern/internal/admin/api"
)

func TestADateIsTheStartOfItsDay(t *testing.T) {
	for _, c := range []struct{ zone, date, want string }{
		{"UTC", "2027-01-15", "2027-01-15T00:00:00Z"},
		{"+05:30", "2027-01-15", "2027-01-14T18:30:00Z"},
		{"Europe/Berlin", "2024-03-31", "2024-03-30T23:00:00Z"},
		{"Europe/Berlin", "2024-04-01", "2024-03-31T22:00:00Z"},
		// These days have no midnight.
		{"America/Sao_Paulo", "2017-10-15", "2017-10-15T03:00:00Z"},
		{"Asia/Beirut", "2024-03-31", "2024-03-30T22:00:00Z"},
		// These have two.
		{"America/Havana", "2023-11-05", "2023-11-05T04:00:00Z"},
		{"Asia/Amman", "2021-10-29", "2021-10-28T21:00:00Z"},
	} {
		zone, known := api.ParseZone(c.zone)
		if !known {
			t.Fatalf("%s is not known", c.zone)
		}
		if got, _ := api.ParsePastIn(c.date, zone); got.UTC().Format(time.RFC3339) != c.want {
			t.Errorf("%s in %s starts at %s, want %s", c.date, c.zone, got.UTC(), c.want)
		}
	}
	for _, text := range []string{"", "Local", "Europe/Berlim", "../etc/passwd", "2"} {
		if _, known := api.ParseZone(text); known {
			t.Errorf("%q is taken for a zone", text)
		}
	}
}
