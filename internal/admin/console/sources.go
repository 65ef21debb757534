package console

import (
	"net/http"

	"github.com/postern/postern/internal/admin/api"
)

func listSources(v *visit) (api.Sources, error) { return get[api.Sources](v, "sources", nil) }

func holdSource(v *visit) (string, error) {
	done, known := map[string]string{
		"pause": "Delivery is paused. Receiving goes on.", "resume": "The pause has ended.",
		"quarantine": "The source is in quarantine. Receiving goes on.", "release": "The source is released.",
	}[v.r.PathValue("verb")]
	if !known {
		return "", &api.Problem{Status: http.StatusNotFound, Detail: "there is no such action"}
	}
	_, err := post[api.Holding](v, "sources/"+v.segment("source")+"/"+v.segment("verb"), v.params("destination", "for", "reason"))
	return done, err
}
