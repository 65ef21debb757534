package console

import (
	"github.com/postern/postern/internal/admin"
)

func listAudit(v *visit) (admin.Audit, error) {
	return get[admin.Audit](v, "audit", v.params("cursor"))
}
