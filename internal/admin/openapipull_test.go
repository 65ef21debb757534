package admin

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// describePulling adds the operations that package pull serves on the public address.
func (d document) describePulling(t *testing.T) {
	text, show := &schema{Type: "string"}, yamlread.FormatDuration
	add := func(name string, op operation, body, result reflect.Type) {
		op.ID = name + "Messages"
		op.Servers = []server{{"http://127.0.0.1:8080", "The gateway's public address, which is its setting listen"}}
		op.Security = []map[string][]string{{"pullToken": {}}}
		op.Parameters = append([]parameter{
			{"source", "path", true, "", text}, {"name", "path", true, "The destination's name.", text},
		}, op.Parameters...)
		if body != nil {
			about := fmt.Sprintf("At most %d receipts", api.MaxLeaseCount)
			op.RequestBody = new(d.message(t, about, "application/json", body))
			op.RequestBody.Required = true
		}
		const refused = "An error (RFC 9457). After 429 or 503, send the same request again once Retry-After has passed"
		op.Responses = map[string]message{
			"200":     d.message(t, "Done", "application/json", result),
			"default": d.message(t, refused, "application/problem+json", reflect.TypeFor[api.Problem]()),
		}
		d.Paths[api.PullPrefix+"{source}/{name}/"+name] = map[string]operation{"post": op}
	}
	add("lease", operation{
		Summary: "Lease the messages that are due",
		Description: "Each has the signed headers and the body that an HTTP app would get. " +
			"A lease that runs out counts as a failed attempt.",
		Parameters: []parameter{
			{"max", "query", false, fmt.Sprintf("The most messages, up to %d; %d by default.", api.MaxLeaseCount, api.DefaultLeaseCount),
				&schema{Type: "integer"}},
			{"wait", "query", false, "How long to wait for the first message, such as 20s, up to " + show(api.MaxLeaseWait) +
				". By default, it does not wait.", text},
			{"for", "query", false, fmt.Sprintf("The length of the leases, from %s to %s. The default is the destination's timeout.",
				spec.ShortestLease, show(spec.LongestLease)), text},
		},
	}, nil, reflect.TypeFor[api.Leased]())
	const expired = "The answer lists the receipts that changed nothing, because they are unknown or their leases had ended."
	add("ack", operation{Summary: "Report messages as delivered", Description: expired},
		reflect.TypeFor[api.Ack](), reflect.TypeFor[api.Settled]())
	add("nack", operation{Summary: "Report a failed attempt for each message", Description: expired},
		reflect.TypeFor[api.Nack](), reflect.TypeFor[api.Settled]())
}
