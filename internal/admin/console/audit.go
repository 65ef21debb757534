package console

import (
	"github.com/postern/postern/internal/admin/api"
)

func listAudit(v *visit) (api.Audit, error) {
	return get[api.Audit](v, "audit", v.params("cursor"))
}
