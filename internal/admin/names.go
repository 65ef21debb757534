package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/name"
)

// checkNamedSource refuses a request for a source that neither the configuration nor the store has. Otherwise a
// misspelt name would look like a source with nothing to show.
func (s *Server) checkNamedSource(ctx context.Context, q query) error {
	source, configured := cmp.Or(q.path("source"), q.Get("source")), s.parts.Sources()
	if source == "" || configured[source] != nil {
		return nil
	}
	stored, err := s.store.Query.StoredNames(ctx)
	if err != nil || slices.Contains(stored.Sources(), source) {
		return err
	}
	known := slices.AppendSeq(stored.Sources(), maps.Keys(configured))
	slices.Sort(known)
	hint := name.Suggest(source, known)
	for current, settings := range configured {
		if settings.RenamedFrom == source {
			hint = fmt.Sprintf(" (it was renamed to %q)", current)
		}
	}
	detail := fmt.Sprintf("source %.80q not found%s; the sources here are: %s", source, hint, strings.Join(slices.Compact(known), ", "))
	return &api.Problem{Status: http.StatusNotFound, Param: "source", Detail: detail}
}

// slashID stands for the id "/" during routing, because ServeMux takes that segment for the end of the path.
const slashID = "\x00/"

func withRoutableIDs(r *http.Request) *http.Request {
	segments := strings.Split(r.URL.EscapedPath(), "/")
	i := slices.IndexFunc(segments, func(segment string) bool { return strings.EqualFold(segment, "%2F") })
	if i < 0 {
		return r
	}
	segments[i] = url.PathEscape(slashID)
	r = r.Clone(r.Context())
	r.URL.RawPath = strings.Join(segments, "/")
	r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // Every segment is escaped.
	return r
}

// pathValues returns the function that reads the wildcards of a request's path.
func pathValues(r *http.Request) func(string) string {
	return func(wildcard string) string {
		if value := r.PathValue(wildcard); value != slashID {
			return value
		}
		return "/"
	}
}
