package console

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
)

type auditPage struct {
	listPage[api.Audit]
	// Actions are the choices of the filter.
	Actions []string
}

func listAudit(req *request) (auditPage, error) {
	list, err := search[api.Audit]("audit", "q", "actor", "action", "source", "since", "until")(req)
	p := auditPage{list, api.AuditTopics()}
	// A link may name one action, or a source that has been removed. The form must still show what is filtered.
	p.Actions = withChoice(p.Actions, p.Filter.Get("action"))
	p.Sources = withChoice(p.Sources, p.Filter.Get("source"))
	return p, err
}

func withChoice(choices []string, chosen string) []string {
	if chosen != "" && !slices.Contains(choices, chosen) {
		choices = append(choices, chosen)
		slices.Sort(choices)
	}
	return choices
}

// EventOf returns the id of the event that a record is about, or "".
func (auditPage) EventOf(r api.Record) string {
	id, _, _ := strings.Cut(r.Subject, " ")
	if !strings.HasPrefix(r.Action, "events.") || !strings.HasPrefix(id, "msg_") {
		return ""
	}
	return id
}
