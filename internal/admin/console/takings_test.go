package console

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

// takingsAfter returns the page of takings, if the API gives that answer.
func takingsAfter[T any](t *testing.T, status int, answer T) string {
	w := httptest.NewRecorder()
	req := &request{w: w, r: httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/takings", nil)}
	req.client.Local = func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		testenv.Check(t, json.NewEncoder(w).Encode(answer))
	}
	testenv.Check(t, page("takings", "Takings", showTakings)(req))
	return w.Body.String()
}

func TestTakingsLeaveOutADayThatWasCountedInPart(t *testing.T) {
	now := time.Now().UTC()
	stoppedAt := now.AddDate(0, 0, -2)
	row := func(day time.Time, received string) api.ReportRow {
		return api.ReportRow{
			Day: day.Format(time.DateOnly), Kind: "payment", Outcome: "paid", Currency: "USD", Payments: 1,
			Received: received, Refunded: "2.50",
		}
	}
	report := api.Report{PartialUntil: stoppedAt, Rows: []api.ReportRow{row(stoppedAt, "11.00"), row(now, "22.00")}}
	shown := takingsAfter(t, http.StatusOK, report)
	testenv.Contains(t, shown, "22.00", "less 2.50 in refunds", "not counted", "Count for longer")
	if strings.Contains(shown, "11.00") || strings.Contains(shown, "All 7 days") {
		t.Errorf("the page has a sum that is not complete:\n%s", shown)
	}
}

func TestTakingsSayWhyTheReportFailed(t *testing.T) {
	shown := takingsAfter(t, http.StatusServiceUnavailable, api.Problem{Detail: "a stored amount is damaged"})
	testenv.Contains(t, shown, `id="counted"`, "could not be added up. A stored amount is damaged.")
}
