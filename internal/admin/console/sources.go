package console

import (
	"net/http"

	"github.com/postern/postern/internal/admin/api"
)

func holdSource(req *request) (string, error) {
	done, known := map[string]string{
		"pause": "Delivery is paused. Receiving goes on.", "resume": "The pause has ended.",
		"quarantine": "The source is in quarantine. Receiving goes on.", "release": "The source is released.",
	}[req.r.PathValue("verb")]
	if !known {
		return "", &api.Problem{Status: http.StatusNotFound, Detail: "there is no such action"}
	}
	path := "sources/" + req.segment("source") + "/" + req.segment("verb")
	_, err := post[api.Holding](req, path, req.params("destination", "for", "reason"))
	return done, err
}
