package providerapi_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/providerapi"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/providermock"
	"github.com/postern/postern/keyring"
)

// A provider holds the cases of one preset. The file testdata/answers.yaml explains the fields.
type provider struct {
	ID, Paid, Want string
	Cases          map[string]story
}

type story struct {
	Callbacks                []string
	Answer, Ask, Shows, Want string
	Mock                     map[string]string
}

func providers(t testing.TB) (all map[string]provider) {
	t.Helper()
	testenv.Check(t, yaml.Unmarshal(testenv.Must(os.ReadFile("testdata/answers.yaml"))(t), &all))
	return all
}

func clientOf(t testing.TB, s *scheme.Scheme, url string) *providerapi.Client {
	t.Helper()
	access := lookup.Access{
		URL: testenv.Must(lookup.ParseURL(url))(t),
		Key: keyring.NewSecret(providermock.Key), Secret: keyring.NewSecret(providermock.Secret),
	}
	if s.API.Needs("account") {
		access.Account = providermock.Account
	}
	c := &providerapi.Client{API: s.API, Access: access, HTTP: httpclient.New(), Timeout: time.Minute}
	t.Cleanup(c.HTTP.CloseIdleConnections)
	return c
}

// A rig is one preset, with a client that asks its mock.
type rig struct {
	provider
	name   string
	scheme *scheme.Scheme
	mock   *providermock.Server
	client *providerapi.Client
}

func newRig(t *testing.T, name string, p provider) rig {
	t.Helper()
	s, mock := testenv.Must(scheme.Preset(name))(t), providermock.Start(t, name)
	return rig{p, name, s, mock, clientOf(t, s, mock.URL)}
}

func forEachProvider(t *testing.T, test func(*testing.T, rig)) {
	all := providers(t)
	for _, name := range providermock.Providers() {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, name, all[name])) })
	}
}

func askPayment(t *testing.T, c *providerapi.Client, id string) (providerapi.Result, error) {
	return c.Ask(t.Context(), nil, c.API.For(payment.KindPayment, id), id, "")
}

func TestCallbacksAndAnswersAddUp(t *testing.T) {
	t.Parallel()
	all := providers(t)
	for _, name := range providermock.Providers() {
		p := all[name]
		stories := map[string]story{"genuine callback": {Want: p.Want}, "lost callback": {Callbacks: []string{}, Want: p.Want}}
		maps.Copy(stories, p.Cases)
		for title, s := range stories {
			t.Run(name+"/"+title, func(t *testing.T) {
				if got := newRig(t, name, p).play(t, s); got != s.Want {
					t.Errorf("the result is %q, want %q", got, s.Want)
				}
			})
		}
	}
}

// play reads the callbacks, makes the lookups that follow from them, and describes the result.
func (r rig) play(t *testing.T, s story) string {
	r.mock.Put("payments", r.ID, patch(t, providermock.Paid(r.name, r.ID, time.Now()), s.Answer))
	for place, object := range s.Mock {
		collection, id, _ := strings.Cut(place, " ")
		r.mock.Put(collection, id, object)
	}
	if s.Callbacks == nil {
		s.Callbacks = []string{r.Paid}
	}
	var reports []payment.Report
	var hints []payment.Hint
	for _, body := range s.Callbacks {
		reports = append(reports, r.scheme.Reports([]byte(body))...)
		hints = append(hints, r.scheme.HintsIn([]byte(body))...)
	}
	asked := cmp.Or(s.Ask, "payment "+r.ID)
	if kind, id, _ := strings.Cut(asked, " "); hints == nil {
		request := r.scheme.API.For(payment.Kind(kind), id)
		hints = []payment.Hint{{Request: request.Name, Kind: request.Kind, ID: id, Account: payment.Fold(reports).Account}}
	}
	for i := 0; i < len(hints); i++ {
		h := hints[i]
		result := testenv.Must(r.client.Ask(t.Context(), nil, r.scheme.API.Named(h.Request), h.ID, h.Account))(t)
		reports = append(reports, result.Reports...)
		if !slices.ContainsFunc(result.Reports, func(report payment.Report) bool { return report.ID == h.ID }) {
			nothing := &payment.Answer{Missing: !result.Found, NoPayment: result.Found}
			reports = append(reports, payment.Report{Kind: h.Kind, ID: h.ID, Via: payment.ViaLookup, Answer: nothing})
		}
		if result.Follow != nil {
			hints = append(hints, *result.Follow)
		}
	}
	shown := cmp.Or(s.Shows, asked)
	return settle(slices.DeleteFunc(reports, func(report payment.Report) bool { return string(report.Kind)+" "+report.ID != shown }))
}

// patch replaces members of a JSON object.
func patch(t testing.TB, object, changes string) string {
	t.Helper()
	members := map[string]json.RawMessage{}
	testenv.Check(t, json.Unmarshal([]byte(object), &members))
	testenv.Check(t, json.Unmarshal([]byte(cmp.Or(changes, "{}")), &members))
	maps.DeleteFunc(members, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return string(testenv.Must(json.Marshal(members))(t))
}

// settle describes one payment on a source that confirms, long after its last callback.
func settle(reports []payment.Report) string {
	if len(reports) == 0 {
		return "no report"
	}
	policy := payment.Policy{Asks: true, Confirm: true}
	record := payment.Record{Kind: reports[0].Kind, Policy: policy}
	for i, report := range reports {
		if report.Answer != nil {
			reports[i].Answer = record.Annotate(*report.Answer, time.Now())
		}
	}
	facts := payment.Fold(reports)
	facts.OrderMayFollow = false
	record.Update(facts, payment.Order{}, policy, time.Now())
	if record.NoPayment {
		return "no payment"
	}
	credit := record.Credit
	if record.Kind == payment.KindPayout {
		credit = record.Price // A payout has no credit, so its amount is shown in that place.
	}
	words := []string{string(record.Outcome), string(record.Review), "credit 0"}
	if credit == nil || credit.IsPositive() {
		words[2] = "credit " + amountText(credit)
	}
	if record.Outcome == payment.Paid && record.Review == "" {
		words = append(words, details(record.Facts)...)
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), ", ")
}

func details(f payment.Facts) (words []string) {
	for _, pair := range [][2]string{
		{"order", f.OrderID}, {"due", amountText(f.Due)}, {"received", amountText(f.Received)}, {"refunded", amountText(f.Refunded)},
	} {
		if pair[1] != "" {
			words = append(words, pair[0]+" "+pair[1])
		}
	}
	return slices.Concat(words, []string{f.Network}, f.Transactions)
}

func amountText(a *payment.Amount) string {
	if a == nil {
		return ""
	}
	return a.Value.String() + " " + a.Currency
}

// An answer outranks a callback, so a difference between the two would not show in their sum.
func TestAnswerAgreesWithGenuineCallback(t *testing.T) {
	t.Parallel()
	forEachProvider(t, func(t *testing.T, r rig) {
		r.mock.Put("payments", r.ID, providermock.Paid(r.name, r.ID, time.Now()))
		claimed, stated := r.scheme.Reports([]byte(r.Paid))[0], testenv.Must(askPayment(t, r.client, r.ID))(t).Reports[0]
		for _, pair := range [][2]string{
			{claimed.ID, stated.ID}, {string(claimed.Kind), string(stated.Kind)}, {claimed.OrderID, stated.OrderID},
			{string(claimed.Outcome), string(stated.Outcome)}, {claimed.Network, stated.Network},
			{amountText(claimed.Price), amountText(stated.Price)}, {amountText(claimed.Due), amountText(stated.Due)},
			{amountText(claimed.Received), amountText(stated.Received)}, {amountText(claimed.Refunded), amountText(stated.Refunded)},
		} {
			if pair[0] != "" && pair[0] != pair[1] {
				t.Errorf("the callback says %q, and the answer %q", pair[0], pair[1])
			}
		}
	})
}

func TestUnknownPayment(t *testing.T) {
	t.Parallel()
	forEachProvider(t, func(t *testing.T, r rig) {
		if result := testenv.Must(askPayment(t, r.client, r.ID))(t); result.Found || len(r.mock.Requests()) != 1 {
			t.Errorf("the result is %+v after the requests %q, want nothing after one", result, r.mock.Requests())
		}
		testenv.Check(t, r.client.Check(t.Context()))
	})
}

func TestWrongKey(t *testing.T) {
	t.Parallel()
	forEachProvider(t, func(t *testing.T, r rig) {
		r.mock.Put("payments", r.ID, providermock.Paid(r.name, r.ID, time.Now()))
		right, wrong := r.client.Access, keyring.NewSecret("another-credential")
		mistakes := map[string]lookup.Access{"api_key": {URL: right.URL, Key: wrong, Secret: right.Secret, Account: right.Account}}
		if r.scheme.API.Needs("api_secret") {
			mistakes["api_secret"] = lookup.Access{URL: right.URL, Key: right.Key, Secret: wrong}
		}
		for setting, access := range mistakes {
			r.client.Access = access
			_, err := askPayment(t, r.client, r.ID)
			wantFailure(t, err, lookup.Denied, "lookup."+setting)
			wantFailure(t, r.client.Check(t.Context()), lookup.Denied, "the API key is wrong")
		}
	})
}

func TestCheckFindsBTCPayKeyForAnotherStore(t *testing.T) {
	t.Parallel()
	r := newRig(t, "btcpay", provider{})
	r.client.Access.Account = "other"
	wantFailure(t, r.client.Check(t.Context()), lookup.Denied, "the source's account")
	r.client.Access.Account = ""
	testenv.Check(t, r.client.Check(t.Context()))
}

func TestAnswerAboutAnotherPayment(t *testing.T) {
	t.Parallel()
	forEachProvider(t, func(t *testing.T, r rig) {
		other := providermock.Paid(r.name, r.ID+"9", time.Now())
		if r.name == "coinpayments-ipn" {
			other = patch(t, other, `{"txn_id":"CP9"}`) // Its usual answer names no payment.
		}
		r.mock.Put("payments", r.ID, other)
		_, err := askPayment(t, r.client, r.ID)
		wantFailure(t, err, lookup.Unusable, "another payment")
	})
}

func TestListHasEachPaymentOnce(t *testing.T) {
	t.Parallel()
	// The zone shows whether the start is sent in UTC.
	since := time.Date(2027, 1, 15, 10, 0, 0, 0, time.FixedZone("", -5*3600))
	for _, name := range []string{"stripe", "btcpay", "cryptomus", "heleket", "oxapay", "paddle", "razorpay", "gocardless"} {
		for count := range 2*providermock.PageSize + 2 {
			t.Run(fmt.Sprint(name, "/", count), func(t *testing.T) {
				r := newRig(t, name, provider{})
				r.mock.PutAt("payments", "pi_old", providermock.Paid(name, "pi_old", since), since.Add(-time.Second))
				var want []string
				for i := range count {
					id, created := fmt.Sprint("pi_", i), since.Add(-time.Duration(i+1-count)*time.Hour)
					r.mock.PutAt("payments", id, providermock.Paid(name, id, created), created)
					want = append(want, fmt.Sprint(id, " paid 20 USD ", created.Unix()))
				}
				if got := testenv.Must(listAll(t, r.client, since))(t); !slices.Equal(got, want) {
					t.Errorf("the list is %q, want %q", got, want)
				}
			})
		}
	}
}

// listAll passes each position through its text, as a command does.
func listAll(t *testing.T, c *providerapi.Client, since time.Time) (listed []string, err error) {
	for at := ""; ; {
		page, err := c.List(t.Context(), nil, since, testenv.Must(lookup.ParsePosition(at))(t))
		if err != nil {
			return listed, err
		}
		for _, f := range page.Findings {
			for _, r := range f.Reports {
				listed = append(listed, fmt.Sprint(r.ID, " ", r.Outcome, " ", amountText(r.Price), " ", f.CreatedAt.Unix()))
			}
		}
		if page.Next == nil {
			return listed, nil
		}
		at = page.Next.String()
	}
}

func TestListedItemConfirmsOnlyIfNothingIsLeftToAsk(t *testing.T) {
	t.Parallel()
	r, now := newRig(t, "stripe", provider{}), time.Now()
	r.mock.PutAt("payments", "pi_1", providermock.Paid("stripe", "pi_1", now), now)
	r.mock.PutAt("payments", "pi_2", patch(t, providermock.Paid("stripe", "pi_2", now), `{"metadata":{}}`), now)
	page := testenv.Must(r.client.List(t.Context(), nil, now.Add(-time.Hour), lookup.Position{}))(t)
	if whole, part := page.Findings[0].Reports[0], page.Findings[1].Reports[0]; whole.Answer == nil || part.Answer != nil {
		t.Errorf("the answers are %v and %v, want one only for the intent that has its order id", whole.Answer, part.Answer)
	}
}

func TestEachRefundOfABatchIsHinted(t *testing.T) {
	t.Parallel()
	const refund = `{"resource_type":"refunds","links":{"refund":%q}}`
	body := fmt.Sprintf(`{"events":[`+refund+`,{"resource_type":"payments"},`+refund+`,`+refund+`,`+refund+`]}`, "RF1", "..", "RF2", "RF1")
	got := testenv.Must(scheme.Preset("gocardless"))(t).HintsIn([]byte(body))
	if want := []payment.Hint{{Request: "refund", ID: "RF1"}, {Request: "refund", ID: "RF2"}}; !slices.Equal(got, want) {
		t.Errorf("the hints are %v, want %v", got, want)
	}
}

func TestTimeOfPayment(t *testing.T) {
	t.Parallel()
	at := time.Unix(1_800_000_000, 0)
	forEachProvider(t, func(t *testing.T, r rig) {
		var want time.Time
		if slices.Contains([]string{"cryptopay", "coinpayments-ipn", "binance-pay", "paddle", "paystack", "mollie"}, r.name) {
			want = at
		}
		r.mock.Put("payments", r.ID, providermock.Paid(r.name, r.ID, at))
		if got := testenv.Must(askPayment(t, r.client, r.ID))(t).PaidAt; !got.Equal(want) {
			t.Errorf("it was paid at %s, want %s", got, want)
		}
	})
}

// FuzzAnswer checks that no answer can describe a payment without naming the id that was asked for.
func FuzzAnswer(f *testing.F) {
	const unnamed = "pi_neverNamed"
	var apis []*lookup.API
	for i, name := range providermock.Providers() {
		apis = append(apis, testenv.Must(scheme.Preset(name))(f).API)
		sample := providermock.Paid(name, "pi_1", time.Unix(1_800_000_000, 0))
		for _, envelope := range []string{`$`, `[$]`, `{"data":$}`, `{"data":[$]}`, `{"result":$}`, `{"payment":$}`, `{"payments":$}`} {
			f.Add(uint(i), 200, []byte(strings.Replace(envelope, "$", sample, 1)))
		}
	}
	f.Fuzz(func(t *testing.T, preset uint, status int, body []byte) {
		api := apis[preset%uint(len(apis))]
		if api.Judge(status, body) != lookup.Found {
			return
		}
		if status/100 != 2 || !json.Valid(body) {
			t.Fatalf("status %d with %q counts as an answer", status, body)
		}
		if api.List != nil {
			_, _ = api.Page(lookup.Position{}, body)
		}
		for _, r := range api.Requests {
			_, err := api.Object(r, unnamed, body)
			if err == nil && !r.AddsID() && !strings.Contains(string(body), unnamed) && !strings.Contains(string(body), `\u`) {
				t.Fatalf("%q passes as the answer about %s", body, unnamed)
			}
			o, err := api.Object(r, "pi_1", body)
			if err != nil {
				continue
			}
			for _, more := range r.Additions(o) {
				o = o.With(more, body)
			}
			payment.Fold(api.Finding(o).Reports)
		}
	})
}
