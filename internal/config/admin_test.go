package config_test

import (
	"fmt"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestAnAppsOrderScope(t *testing.T) {
	with := func(settings string) string {
		return "admin_tokens: {shop: {token: the-token-of-the-shop, " + settings + "}}\n" +
			"sources: {shop: {provider: generic, order_scope: north, keys: {id: v1, secret: s3cret}}}\n"
	}
	c := testenv.Must(load(t, with("role: app, order_scope: north")))(t)
	if token := c.Admin.Named[0]; !token.App || token.Operator || token.OrderScope != "north" || len(c.Warnings) > 0 {
		t.Errorf("got %+v, with the warnings %v", token, c.Warnings)
	}
	for _, settings := range []string{"role: app", "role: app, order_scope: south"} {
		testenv.Contains(t, testenv.Must(load(t, with(settings)))(t).Warnings.Error(), "no source has this token's order_scope")
	}
	_, err := load(t, with("order_scope: north"))
	testenv.Contains(t, fmt.Sprint(err), "needs role: app")
}
