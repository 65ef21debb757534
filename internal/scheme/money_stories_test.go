package scheme_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/verify/presets"
)

// A storyBook holds the stories of one preset. The top of stories.yaml explains them.
type storyBook struct {
	Fields  string
	Bodies  map[string]string
	Stories map[string]struct {
		Ends string
		Of   []string
	}
}

func (b storyBook) body(callback string) []byte {
	words := strings.Fields(callback)
	body := b.Bodies[words[0]]
	for i, value := range words[1:] {
		body = strings.ReplaceAll(body, fmt.Sprint("$", i+1), value)
	}
	return []byte(body)
}

func readStories(t *testing.T) (books map[string]storyBook) {
	testenv.Check(t, yaml.Unmarshal(testenv.Must(os.ReadFile("../../verify/presets/testdata/stories.yaml"))(t), &books))
	return books
}

func TestStoriesEndAlikeInAnyOrder(t *testing.T) {
	t.Parallel()
	books := readStories(t)
	for _, name := range presets.Names() {
		s := loadPreset(t, name)
		if _, has := books[name]; has != (s.HasPayments() && !s.OnlyHints()) {
			t.Errorf("%s must have stories if, and only if, its callbacks describe payments", name)
		}
	}
	for title, book := range books {
		s := presetWith(t, strings.Fields(title)[0], book.Fields)
		for name, story := range book.Stories {
			t.Run(title+"/"+name, func(t *testing.T) {
				var reports []payment.Report
				for _, callback := range story.Of {
					reports = append(reports, onlyReport(t, s, string(s.Pack(book.body(callback)))))
				}
				if slices.ContainsFunc(reports, func(r payment.Report) bool { return r.ID != reports[0].ID }) {
					t.Fatalf("the callbacks are about different payments: %+v", reports)
				}
				checkEveryOrder(t, reports, story.Ends)
			})
		}
	}
}

func checkEveryOrder(t *testing.T, reports []payment.Report, want string) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		arrivals := slices.Clone(reports)
		for range random.IntN(3) {
			arrivals = append(arrivals, reports[random.IntN(len(reports))])
		}
		random.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })

		record, announced := play(arrivals)
		got := strings.TrimSpace(fmt.Sprint(record.Outcome, " ", creditOf(record), " ", record.Review))
		mustAnnounce := record.Outcome == payment.Paid && record.Review == ""
		if got != want || announced > 1 || mustAnnounce && announced == 0 {
			t.Fatalf("ends as %q with %d payment.paid, want %q, after\n%s", got, announced, want, encode(arrivals))
		}
	}
}

// play gives a record one report at a time, and counts its payment.paid messages.
func play(arrivals []payment.Report) (record *payment.Record, announced int) {
	record = &payment.Record{Kind: arrivals[0].Kind, ID: arrivals[0].ID}
	now := time.Unix(1_800_000_000, 0)
	update := func(reports []payment.Report) {
		change, changed := record.Update(payment.Fold(reports), payment.Order{}, payment.Policy{}, now)
		if changed && change.IsPaid() {
			announced++
		}
		now = now.Add(payment.OrderWait)
	}
	for i := range arrivals {
		update(arrivals[:i+1])
	}
	update(arrivals) // This ends a wait for an order id.
	return record, announced
}

func creditOf(r *payment.Record) string {
	switch {
	case r.Credit == nil:
		return "unknown"
	case !r.Credit.IsPositive():
		return "0"
	}
	return r.Credit.Text() + " " + r.Credit.Currency
}

func encode(reports []payment.Report) string {
	var lines []string
	for _, r := range reports {
		lines = append(lines, r.Encode())
	}
	return strings.Join(lines, "\n")
}

// None of these callbacks says for certain how much has been given back in all.
func TestDoubtfulRefundsNeedAPerson(t *testing.T) {
	t.Parallel()
	books := readStories(t)
	for _, c := range []struct{ preset, paid, refund, credit string }{
		{"tbank", "notice CONFIRMED 149050 T", "notice PARTIAL_REFUNDED 50 T", "1490.50 RUB"},
		{"monobank", "invoice 1 success 2000", "invoice 2 success 1500", "20.00 UAH"},
		{"wayforpay", "status Approved m", "refund 10.25", "10.25 UAH"},
	} {
		s, book := loadPreset(t, c.preset), books[c.preset]
		reports := []payment.Report{onlyReport(t, s, string(book.body(c.paid))), onlyReport(t, s, string(book.body(c.refund)))}
		record, _ := play(reports)
		if _, found := payment.Conflict(reports, 1, payment.Fold(reports)); !found || creditOf(record) != c.credit {
			t.Errorf("%s: the credit is %s, and the conflict is %v", c.preset, creditOf(record), found)
		}
	}
}
