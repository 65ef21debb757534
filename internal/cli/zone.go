package cli

import (
	"os"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no time zones.

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
)

// periodFlags adds the flags that choose payments by their date. The command must call [useLocalZone].
func periodFlags(command *cobra.Command) {
	command.Flags().String("since", "", "only payments from this `TIME` on: an age such as 7d, a date, or a date and time")
	command.Flags().String("until", "", "only payments before this `TIME`; a date's own day is not included")
	command.Flags().String("tz", "", "the time `ZONE` of dates and times, such as Europe/Berlin (default: this machine's)")
}

// useLocalZone gives the query the user's time zone, unless it names one. The gateway may run in another zone.
func useLocalZone(r *remote) {
	r.zone = time.Local
	if zone, ok := api.ParseZone(r.query.Get("tz")); ok {
		r.zone = zone
	}
	if r.query.Has("tz") {
		return
	}
	if name := localZoneName(); name != "" {
		r.query.Set("tz", name)
		return
	}
	// Without a name, only today's offset can be sent. It may be wrong for another season, so dates are converted here.
	r.query.Set("tz", time.Now().Format("-07:00"))
	for _, bound := range []string{"since", "until"} {
		if t, ok := api.ParsePastIn(r.query.Get(bound), time.Local); ok {
			r.query.Set(bound, t.Format(time.RFC3339Nano))
		}
	}
}

// localZoneName returns a name such as Europe/Berlin, or "" if the system does not tell it.
func localZoneName() string {
	name, set := os.LookupEnv("TZ")
	if !set {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, below, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = below
	}
	name = strings.TrimPrefix(name, ":")
	if _, known := api.ParseZone(name); known {
		return name
	}
	if time.Local.String() == "UTC" {
		return "UTC"
	}
	return ""
}
