package cli

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/model"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Show who changed what", listCommand(a, &cobra.Command{Use: "list", Short: "List operators' changes, newest first"}, listing[admin.Audit, model.AuditRecord]{
		path: "audit", none: "Nothing has been changed.", items: func(p admin.Audit) []model.AuditRecord { return p.Records },
		print: func(t table, r model.AuditRecord, first bool) {
			if first {
				t.row("TIME", "ACTOR", "FROM", "ACTION", "SUBJECT", "DETAIL")
			}
			t.row(when(r.At), r.Name, r.Address, r.Action, r.Subject, r.Detail)
		},
	}))
}
