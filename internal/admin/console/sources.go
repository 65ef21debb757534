package console

import (
	"net/http"

	"github.com/postern/postern/internal/admin"
)

func listSources(v *visit) (admin.Sources, error) { return get[admin.Sources](v, "sources", nil) }

func holdSource(v *visit) (string, error) {
	done, known := map[string]string{
		"pause": "Delivery is paused. Receiving goes on.", "resume": "The pause has ended.",
		"quarantine": "The source is in quarantine. Receiving goes on.", "release": "The source is released.",
	}[v.r.PathValue("verb")]
	if !known {
		return "", &admin.Problem{Status: http.StatusNotFound, Detail: "there is no such action"}
	}
	_, err := post[admin.Holding](v, "sources/"+v.segment("source")+"/"+v.segment("verb"), v.params("destination", "for", "reason"))
	return done, err
}
