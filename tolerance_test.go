package postern_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/verify"
)

func TestToleranceByTypeNarrowsTheWindowOfItsTypes(t *testing.T) {
	for pattern, want := range map[string]int{"charge.*": http.StatusUnauthorized, "payout.*": http.StatusOK} {
		synctest.Test(t, func(t *testing.T) {
			source := shop()
			source.Verify.ToleranceByType = map[string]time.Duration{pattern: time.Minute}
			s, verifier := serveSource(t, source), testenv.Must(verify.New(source.Verify))(t)
			middleware := verifier.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			for name, handler := range map[string]http.Handler{"the gateway": s, "verify": middleware} {
				request := s.request("/hooks/shop", "evt_1")
				time.Sleep(2 * time.Minute)
				if got := call(handler, request).Status; got != want {
					t.Errorf("with a window for %s, %s answered an old charge with %d, want %d", pattern, name, got, want)
				}
			}
		})
	}
}

// A window of zero would otherwise turn the check off for those types.
func TestToleranceByTypeMustBePositiveAndNarrower(t *testing.T) {
	store := openStore(t)
	for _, window := range []time.Duration{0, -time.Second, time.Hour} {
		source := shop()
		source.Verify.ToleranceByType = map[string]time.Duration{"charge.*": window}
		_, err := postern.New(t.Context(), postern.Config{Store: store, Sources: []postern.Source{source}})
		testenv.Contains(t, fmt.Sprint(err), `Verify.ToleranceByType["charge.*"]: must be`)
		_, err = verify.New(source.Verify)
		testenv.Contains(t, fmt.Sprint(err), `ToleranceByType["charge.*"] must be`)
	}
}
