package cli

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
)

func (a *app) ordersCommand() *cobra.Command {
	show := newCommand("show ID", "Show whether an order is paid, with each payment's timeline", "", "orders show 1042")
	a.remote(show, func(r remote) error {
		r.query.Set("timeline", "true")
		return call(r, http.MethodGet, "orders/{id}", a.printOrder)
	})

	register := newCommand("register ID --amount AMOUNT --currency CURRENCY", "Say what an order expects to be paid",
		"Register an order. A payment with another price then goes to review. Your app can do the same through the admin API.",
		"orders register 1042 --amount 20.00 --currency USD")
	var order api.NewOrder
	register.Flags().StringVar(&order.Amount, "amount", "", "the price, in major units, such as 20.00")
	register.Flags().StringVar(&order.Currency, "currency", "", "the price's currency, such as USD")
	register.Flags().StringVar(&order.PaymentID, "payment-id", "", "the provider's id of a payment whose callbacks name no order")
	a.sourceFlag(register, &order.Source, "the source of that payment")
	a.remote(register, func(r remote) error {
		for _, inBody := range []string{"amount", "currency", "payment_id", "source"} {
			r.query.Del(inBody)
		}
		registered, err := r.client.RegisterOrder(r.ctx, r.arg, r.query, order)
		return printResult(a, registered, err, a.printOrder)
	})

	for _, command := range []*cobra.Command{show, register} {
		command.Args = nonEmpty(cobra.ExactArgs(1))
		command.Flags().String("order-scope", "", "the order_scope of the order's sources, if they have one")
	}
	return group("orders", "Register orders, and see whether they are paid", show, register)
}

func (a *app) printOrder(o api.Order) error {
	t := newTable(a.stdout)
	t.fact("order", o.ID)
	t.fact("scope", o.Scope)
	t.fact("outcome", orderOutcome(o))
	t.fact("expected", cmp.Or(expectedOf(o), "not registered"))
	if o.NewOrder != nil {
		t.fact("from payment", o.PaymentID)
		t.fact("from source", o.Source)
	}
	if len(o.Payments) == 0 {
		fmt.Fprintln(t, "\nNo payment names this order yet.")
	}
	if o.MorePayments > 0 {
		fmt.Fprintf(t, "\nNot shown: %s.\n", count(o.MorePayments, "older payment"))
	}
	for _, p := range o.Payments {
		fmt.Fprintln(t)
		t.fact("payment", p.PaymentID)
		t.fact("source", p.Source)
		a.printMoney(t, &p.Money)
		if len(p.Timeline) > 0 {
			fmt.Fprintln(t)
			printTimeline(t, p.Timeline)
		}
	}
	return t.Flush()
}

func orderOutcome(o api.Order) string {
	if o.Review != "" {
		return o.Outcome + " (in review: " + o.Review + ")"
	}
	return o.Outcome
}

func expectedOf(o api.Order) string {
	if o.NewOrder == nil {
		return ""
	}
	return o.Amount + " " + o.Currency
}
