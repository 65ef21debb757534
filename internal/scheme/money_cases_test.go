package scheme_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/scheme"
)

// A moneyCase is a line of money.jsonl. Want is null if the body is about no payment.
type moneyCase struct {
	Provider, Case, Body string
	Want                 map[string]json.RawMessage
	Items                []map[string]json.RawMessage
}

func moneyCases(t testing.TB) (cases []moneyCase) {
	t.Helper()
	lines, err := os.ReadFile("../../verify/presets/testdata/money.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(lines) {
		var c moneyCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

func loadPreset(t testing.TB, name string) *scheme.Scheme {
	t.Helper()
	s, err := scheme.Preset(name)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestMoneyCases(t *testing.T) {
	t.Parallel()
	sameNumber := cmp.Comparer(func(a, b inbox.Money) bool {
		return a.Currency == b.Currency && decimal.RequireFromString(a.Amount).Equal(decimal.RequireFromString(b.Amount))
	})
	for _, c := range moneyCases(t) {
		t.Run(c.Provider+"/"+c.Case, func(t *testing.T) {
			s := loadPreset(t, c.Provider)
			wants := c.Items
			if len(c.Want) > 0 {
				wants = append(wants, c.Want)
			}
			reports := s.Reports([]byte(c.Body))
			if len(reports) != len(wants) {
				t.Fatalf("got %d reports, want %d: %+v", len(reports), len(wants), reports)
			}
			for i, r := range reports {
				// The case's fields are written over a copy of the report, because it asserts no others.
				got := r.Data("", "")
				var want inbox.PaymentData
				recode(t, got, &want)
				recode(t, wants[i], &want)
				if diff := cmp.Diff(want, got, sameNumber); diff != "" || r.Unreadable != nil {
					t.Errorf("report %d (-want +got):\n%s\nunreadable: %v", i, diff, r.Unreadable)
				}
			}
		})
	}
}

func recode[From any](t *testing.T, from From, to *inbox.PaymentData) {
	t.Helper()
	text, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(text, to)
	}
	if err != nil {
		t.Fatal(err)
	}
}
