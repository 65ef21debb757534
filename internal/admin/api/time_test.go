package api_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/admin/api"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	berlin, _ := api.ParseZone("Europe/Berlin")
	synctest.Test(t, func(t *testing.T) {
		for text, want := range map[string]string{
			"now":                          "2000-01-01T00:00:00Z",
			"Now":                          "2000-01-01T00:00:00Z",
			"2h ago":                       "1999-12-31T22:00:00Z",
			"1798327203":                   "2026-12-26T23:20:03Z",
			"2026-12-26 23:20:03 UTC":      "2026-12-26T23:20:03Z",
			"2026-12-26\u00a023:20:03 utc": "2026-12-26T23:20:03Z",
			"2026-12-26 UTC":               "2026-12-26T00:00:00Z",
			"2026-12-26T23:20:03.25Z":      "2026-12-26T23:20:03.25Z",
			"2026-12-26T23:20:03+02:00":    "2026-12-26T21:20:03Z",
			"2026-12-26 23:20:03 +0200":    "2026-12-26T21:20:03Z",
			// These name no zone.
			"2026-12-26 23:20":    "2026-12-26T22:20:00Z",
			"2026-07-26T23:20:03": "2026-07-26T21:20:03Z",
			"2026-12-26":          "2026-12-25T23:00:00Z",
		} {
			if got, ok := api.ParsePastIn(text, berlin); !ok || got.UTC().Format(time.RFC3339Nano) != want {
				t.Errorf("%q is %s, %t; want %s", text, got.UTC(), ok, want)
			}
		}
	})
	// Guessing at any of these could choose the wrong events.
	for _, text := range []string{"", "2027", " 20270131", "26/12/2026", "2026-12-26 24:20", "2026-12-26 23:20 CET", "23:20"} {
		if got, ok := api.ParsePast(text); ok {
			t.Errorf("%q is taken for %s", text, got)
		}
	}
}
