package cli_test

import (
	"os"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/postern/postern/test/internal/stripetest"
)

type stripeKey struct{}

// stripeCommand controls the script's stand-in for Stripe's API:
//
//	stripe put ID STATUS AGE   adds or replaces an intent
//	stripe checkout ID         adds a paid intent that has no order id
//	stripe event ID            writes the callback ID.json
//	stripe fail STATUS         fails all requests, or none for 0
//	stripe pages STATUS...     fails the next pages of the list
//	stripe requests N          checks how many requests have come
func stripeCommand(ts *testscript.TestScript, _ bool, args []string) {
	api, _ := ts.Value(stripeKey{}).(*stripetest.API)
	numbers := func() (all []int) {
		for _, arg := range args[1:] {
			n, err := strconv.Atoi(arg)
			ts.Check(err)
			all = append(all, n)
		}
		return all
	}
	switch args[0] {
	case "put":
		age, err := time.ParseDuration(args[3])
		ts.Check(err)
		api.Put(stripetest.Intent{ID: args[1], Status: args[2], Created: time.Now().Add(-age)})
	case "checkout":
		api.Put(stripetest.Intent{ID: args[1], Status: "succeeded", Created: time.Now(), Checkout: true})
	case "event":
		ts.Check(os.WriteFile(ts.MkAbs(args[1]+".json"), []byte(stripetest.Event(args[1])), 0o600))
	case "fail":
		api.FailAll(numbers()[0])
	case "pages":
		api.FailPages(numbers()...)
	case "requests":
		if got := api.Requests(); got != numbers()[0] {
			ts.Fatalf("the API has had %d requests", got)
		}
	default:
		ts.Fatalf("unknown subcommand")
	}
}
