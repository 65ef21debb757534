package console

import (
	"net/url"

	"github.com/postern/postern/internal/admin"
)

type paymentsPage struct {
	listPage
	admin.Payments
}

func listPayments(v *visit) (p paymentsPage, err error) {
	filters := []string{"object_id", "source", "state", "status"}
	if p.listPage, err = v.listPage(filters...); err == nil {
		p.Payments, err = get[admin.Payments](v, "payments", v.searchParams(filters...))
	}
	return p, err
}

func showPayment(v *visit) (admin.Payment, error) {
	return get[admin.Payment](v, "payments/-", url.Values{"ref": {v.r.PathValue("ref")}})
}

func settlePayment(v *visit) (string, error) {
	params := v.params("status")
	params.Set("ref", v.r.PathValue("ref"))
	_, err := post[admin.Payment](v, "payments/-/settle", params)
	return "The payment is settled. Nothing was delivered.", err
}
