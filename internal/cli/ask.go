package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) paymentsAskCommand() *cobra.Command {
	command := newCommand("ask ID", "Ask the provider's API about a payment now",
		"Look a payment up at its provider, and show the answer and the payment. Its source must have a lookup.\n"+
			"The exit status is 0 only if the provider has found the payment.",
		"payments ask 5077125051 --source shop")
	command.Args = nonEmpty(cobra.ExactArgs(1))
	return a.remote(command, func(r remote) error {
		a.meter.show("asking the provider")
		asked, err := client.Call[api.Asked](r.ctx, r.client, http.MethodPost, "payments/"+api.Segment(r.arg)+"/ask", r.query, nil)
		if err := printResult(a, asked, err, a.printAsked); err != nil {
			return err
		}
		switch asked.Lookup.Result {
		case api.LookupFound:
			return nil
		case api.LookupWaiting:
			return errors.New("the provider has not answered yet")
		case api.LookupFailed:
			return fmt.Errorf("the lookup failed: %s", asked.Lookup.Error)
		}
		return errors.New("the provider has not found the payment")
	})
}

func (a *app) printAsked(asked api.Asked) error {
	fmt.Fprintf(a.stdout, "%s\n\n", safetext.Line(asked.Lookup.Text))
	return a.printPayment(asked.Payment)
}
