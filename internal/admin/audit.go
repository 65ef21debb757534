package admin

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/yamlread"
)

// An auditSearch is a filter, with the conditions that apply to a record as it is shown. The store cannot test those.
type auditSearch struct {
	model.AuditFilter
	// text is in lower case.
	text string
	// sources holds the present and former names of one source. It is empty for any source.
	sources []string
}

func (s *Server) listAudit(ctx context.Context, q query) (api.Audit, error) {
	search := auditSearch{text: strings.ToLower(q.Get("q")), AuditFilter: model.AuditFilter{
		Actor: q.Get("actor"), Action: q.Get("action"), Since: q.time("since"), Until: q.time("until"),
	}}
	if source := q.Get("source"); source != "" {
		former, err := s.store.Query.FormerNames(ctx, source)
		if err != nil {
			return api.Audit{}, err
		}
		search.sources = slices.Concat(former, []string{source})
	}
	topic, _, hasVerb := strings.Cut(search.Action, ".")
	if q.Has("action") && !hasVerb {
		search.Action += "*"
	}
	records, more, err := searchPage(ctx, q, search, func(r api.Record) int64 { return r.ID }, s.searchAudit)
	if err == nil && len(records) == 0 && q.Has("action") && !slices.Contains(api.AuditTopics(), topic) {
		err = badParam("action", "action must start with one of "+strings.Join(api.AuditTopics(), ", "))
	}
	return api.Audit{Records: append([]api.Record{}, records...), More: more}, err
}

// auditChunk is how many records a search reads at once, unless the page is longer.
const auditChunk = 200

func (s *Server) searchAudit(
	ctx context.Context, search auditSearch, limits model.SearchLimits,
) (found model.SearchResult[api.Record], err error) {
	start, cursor := time.Now(), limits.Cursor
	for {
		rows, err := s.store.Audit(ctx, search.AuditFilter, cursor, max(limits.Limit, auditChunk))
		if err != nil || len(rows) == 0 {
			return found, err
		}
		for _, row := range rows {
			record := recordOf(row)
			if !strings.Contains(strings.ToLower(record.Subject+"\n"+record.Detail), search.text) {
				continue
			}
			if record.Source == "" {
				if record.Source, err = s.sourceOfEvent(ctx, record); err != nil {
					return found, err
				}
			}
			if len(search.sources) == 0 || slices.Contains(search.sources, record.Source) {
				found.Items = append(found.Items, record)
			}
			if len(found.Items) == limits.Limit {
				return found, nil
			}
		}
		cursor = rows[len(rows)-1].ID
		if len(rows) >= auditChunk && cursor > 1 && limits.Timeout > 0 && time.Since(start) > limits.Timeout {
			found.Next, found.Left = cursor, cursor-1
			return found, nil
		}
	}
}

// sourceOfEvent finds the source of a record that names only an event. It returns "" once that event is pruned.
func (s *Server) sourceOfEvent(ctx context.Context, r api.Record) (string, error) {
	id, _, _ := strings.Cut(r.Subject, " ")
	if !strings.HasPrefix(r.Action, "events.") || !strings.HasPrefix(id, "msg_") {
		return "", nil
	}
	events, err := s.store.Query.Events(ctx, model.EventFilter{ID: id}, 0, 1)
	if len(events) == 0 {
		return "", err
	}
	return events[0].Source, err
}

func recordOf(r model.AuditRecord) api.Record {
	record := api.Record{
		ID: r.ID, At: r.At, Actor: r.Name, Address: r.Address, Action: r.Action, Subject: r.Subject, Detail: r.Detail,
		Source: cmp.Or(r.Source, sourceInSubject(r)),
	}
	if match := rawRedelivery.FindStringSubmatch(r.Subject); match != nil && r.Action == "events.redeliver" {
		values, _ := url.ParseQuery(match[2]) // A query that was cut short still has its other values.
		q := query{Values: values}
		filter := q.eventFilter()
		filter.ID, filter.Since, filter.Until = match[1], q.timeAsOf(r.At, "since"), q.timeAsOf(r.At, "until")
		record.Subject = describeRedelivery(filter, model.RedeliverOptions{Force: q.flag("force")})
		record.Source = filter.Source
	}
	return record
}

// rawRedelivery matches the subjects that released versions store: perhaps an event's id, and then the request's query.
var rawRedelivery = regexp.MustCompile(`^(?:(msg_\w+) )?([a-z_]+=\S*)$`)

// timeAsOf reads a time as it was read then. An age such as 2h counts back from then.
func (q query) timeAsOf(then time.Time, name string) time.Time {
	if age, ok := yamlread.ParseDuration(q.Get(name)); ok {
		return then.Add(-age)
	}
	return q.time(name)
}

// sourceInSubject returns the source that a record's subject starts with, or "".
func sourceInSubject(r model.AuditRecord) string {
	subject := r.Subject
	switch topic, _, _ := strings.Cut(r.Action, "."); {
	case topic == "keys" && strings.HasPrefix(subject, "source "):
		return strings.TrimPrefix(subject, "source ")
	case slices.Contains([]string{"sources", "destinations", "payments", "rejections"}, topic):
	case r.Action == "events.redeliver" && routeSubject.MatchString(subject):
	default:
		return ""
	}
	source, _, _ := strings.Cut(subject, "/")
	return source
}

// routeSubject matches the subject of a redelivery that a node has made by itself, such as shop/app.
var routeSubject = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)
