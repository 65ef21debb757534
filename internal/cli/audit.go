package cli

import (
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
)

func (a *app) auditCommand() *cobra.Command {
	list := listing[api.Audit, api.Record]{
		path: "audit", none: "No changes match.", slow: true, items: func(p api.Audit) []api.Record { return p.Records },
		header: []string{"TIME", "ACTOR", "FROM", "ACTION", "SUBJECT", "DETAIL"},
		print:  func(t table, r api.Record) { t.row(when(r.At), r.Actor, r.Address, r.Action, r.Subject, r.Detail) },
	}.command(a, "List operators' changes, newest first", "audit list --action keys --source shop --since 7d")
	flags := list.Flags()
	flags.String("actor", "", "only changes made with the token of this `NAME`, or by postern itself")
	flags.String("action", "", "only this `ACTION`, such as keys.retire, or all of a topic, such as keys")
	complete(list, "action", api.AuditTopics)
	flags.String("search", "", "only changes with this `TEXT` in their subject or detail")
	a.sourceFlag(list, new(string), "only changes to this `SOURCE`")
	timeFlags(list, "changes")
	return group("audit", "Show who changed what, or repeat changes after a restore",
		list, a.auditRepeatCommand(), a.auditDismissCommand())
}
