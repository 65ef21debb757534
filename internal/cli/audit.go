package cli

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Show who changed what", listCommand(a, &cobra.Command{Use: "list", Short: "List operators' changes, newest first"}, listing[api.Audit, api.Record]{
		path: "audit", none: "Nothing has been changed.", items: func(p api.Audit) []api.Record { return p.Records },
		print: func(t table, r api.Record, first bool) {
			if first {
				t.row("TIME", "ACTOR", "FROM", "ACTION", "SUBJECT", "DETAIL")
			}
			t.row(when(r.At), r.Actor, r.Address, r.Action, r.Subject, r.Detail)
		},
	}))
}
