package console

import (
	"net/url"

	"github.com/postern/postern/internal/admin/api"
)

type paymentsPage struct {
	listPage
	api.Payments
}

func listPayments(v *visit) (p paymentsPage, err error) {
	filters := []string{"object_id", "source", "state", "status"}
	if p.listPage, err = v.listPage(filters...); err == nil {
		p.Payments, err = get[api.Payments](v, "payments", v.searchParams(filters...))
	}
	return p, err
}

func showPayment(v *visit) (api.Payment, error) {
	return get[api.Payment](v, "payments/-", url.Values{"ref": {v.r.PathValue("ref")}})
}

func settlePayment(v *visit) (string, error) {
	params := v.params("status")
	params.Set("ref", v.r.PathValue("ref"))
	_, err := post[api.Payment](v, "payments/-/settle", params)
	return "The payment is settled. Nothing was delivered.", err
}
