package gateway_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

// books returns each payment's credit in an app that skips the ids that it has seen, and how often that app has shipped.
func (x *till) books() (credit map[string]string, shipped map[string]int) {
	ask[api.Payments](x.rig, "GET payments") // This reads the events that wait.
	x.settled(model.Pending, 0)
	credit, shipped = map[string]string{}, map[string]int{}
	seen := map[string]bool{}
	for _, got := range x.app.Received() {
		if m := messageOf(x.t, got); !seen[got.ID()] {
			seen[got.ID()], credit[m.Data.PaymentID] = true, m.Data.Credit.Amount
			if m.Type == "payment.paid" {
				shipped[m.Data.PaymentID]++
			}
		}
	}
	return credit, shipped
}

func (x *till) wantBooks(wantCredit map[string]string) {
	x.t.Helper()
	credit, shipped := x.books()
	if diff := cmp.Diff(wantCredit, credit); diff != "" {
		x.t.Errorf("the app's credit (-want +got):\n%s", diff)
	}
	for payment := range wantCredit {
		if shipped[payment] != 1 {
			x.t.Errorf("%s was shipped %d times", payment, shipped[payment])
		}
	}
}

func TestRestateCorrectsWhatAnAppHeardBeforeARestore(t *testing.T) {
	t.Parallel()
	provider := openBank(t)
	x := openTill(t, backend{t: t, location: "postern.db"}, provider.lookup("rate: 200/s"))
	paidAt := fmt.Sprintf(`"paid_at":%d`, time.Now().Unix()+1)
	provider.has("bounced", "1", "paid", paidAt)
	x.accepts(callback("bounced", "1", "paid"))
	x.hears("bounced payment.paid 20.00")

	restore := x.backUp()
	provider.has("bounced", "1", "paid", paidAt, `"refunded":"5"`)
	provider.has("forgotten", "2", "paid", paidAt)
	x.syncs("")
	x.hears("bounced payment.updated 15.00", "forgotten payment.paid 20.00")
	restore()

	// The first is again as the backup has it. The second will be announced again, under an id that the app knows.
	provider.has("bounced", "1", "paid", paidAt)
	provider.has("forgotten", "2", "paid", paidAt, `"refunded":"8"`)
	x.syncs("&restate=true&dry_run=true")
	x.hears()
	x.syncs("&restate=true")
	x.wantBooks(map[string]string{"bounced": "20.00", "forgotten": "12.00"})
}

func TestSettlingADamagedPaymentTellsWhatCameMeanwhile(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){"a refund": func(t *testing.T, b backend) {
		x := openTill(t, b)
		x.accepts(callback("p", "1", "paid"))
		x.hears("p payment.paid 20.00")
		b.exec(`UPDATE @payments SET record = replace(record, '"20', '"90')`)
		x.accepts(callback("p", "1", "paid", `"refunded":"5"`))
		x.hears()
		ask[api.Payment](x.rig, "POST payments/p/settle?status=paid")
		x.hears("p payment.updated 15.00")
		x.wantBooks(map[string]string{"p": "15.00"})
	}})
}

func TestAPaymentThatHasLostAReportWaitsForTheAPI(t *testing.T) {
	t.Parallel()
	for _, apiAnswers := range []bool{true, false} {
		b, provider := backend{t: t, location: filepath.Join(t.TempDir(), "postern.db")}, openBank(t)
		x := openTill(t, b, provider.lookup("timeout: 1m"))
		provider.has("p", "1", "paid")
		x.accepts(strings.Replace(callback("p", "1", "paid"), `"20"`, `"900"`, 1))
		x.hears("p payment.paid 20.00")
		b.exec(`UPDATE @entries SET checksum = 1 WHERE kind = 'report' AND data LIKE '%"answer"%'`)
		release := provider.stalls()
		ask[api.Payment](x.rig, "POST payments/p/settle?status=paid")
		x.hears()
		if apiAnswers {
			release()
			x.hears("p payment.updated 20.00")
			x.wantBooks(map[string]string{"p": "20.00"})
		} else {
			ask[api.Payment](x.rig, "POST payments/p/settle?status=paid")
			x.hears("p payment.updated 900.00")
			release()
		}
	}
}

func TestAnAnswerThatIsNoNewsEndsTheWaitAfterARepair(t *testing.T) {
	t.Parallel()
	b, provider := backend{t: t, location: filepath.Join(t.TempDir(), "postern.db")}, openBank(t)
	x := openTill(t, b, provider.lookup(""))
	provider.has("p", "1", "paid")
	x.accepts(callback("p", "1", "paid"))
	x.hears("p payment.paid 20.00")
	b.exec(`UPDATE @entries SET checksum = 1 WHERE kind = 'report' AND data NOT LIKE '%"answer"%'`)
	ask[api.Payment](x.rig, "POST payments/p/settle?status=paid")
	x.hears("p payment.updated 20.00")

	provider.fails(refusing(http.StatusNotFound))
	b.exec(`UPDATE @entries SET checksum = 1 WHERE kind = 'report' AND data LIKE '%"operator"%'`)
	ask[api.Payment](x.rig, "POST payments/p/settle?status=paid")
	x.hears("p payment.updated 20.00")
}

// Stripe's list does not say how a dispute has ended, and no callback has said that these payments were paid.
func TestSyncLooksUpWhatTheListLeavesOut(t *testing.T) {
	t.Parallel()
	x := openMockedTill(t, "stripe", allSigners(t)["stripe"])
	put := func(id, dispute string, created time.Time) {
		x.mock.PutAt("payments", id, fmt.Sprintf(`{"id":%q,"created":%d,"status":"succeeded","amount":2000,"amount_received":2000,`+
			`"currency":"usd","metadata":{"order_id":%[1]q},"latest_charge":{"disputed":true,"amount_refunded":0}}`,
			id, created.Unix()), created)
		x.mock.Put("disputes", id, fmt.Sprintf(`[{"payment_intent":%q,"status":%q,"amount":500}]`, id, dispute))
	}
	put("pi_old", "won", time.Now().Add(-time.Hour))
	put("pi_won", "won", time.Now())
	put("pi_lost", "lost", time.Now())
	x.syncs("")
	testenv.Eventually(t, "the lookups", func() bool {
		credit, _ := x.books()
		return credit["pi_won"] == "20.00" && credit["pi_lost"] == "15.00" &&
			ask[api.Payment](x.rig, "GET payments/pi_old").Outcome == "paid"
	})
	if credit, shipped := x.books(); shipped["pi_won"] != 1 || shipped["pi_old"] != 0 || credit["pi_old"] != "" {
		t.Errorf("the app has shipped %v, and holds %v", shipped, credit)
	}
}
