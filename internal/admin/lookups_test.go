package admin

import (
	"testing"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/testenv"
)

func TestUnusualAnswersArePutIntoWords(t *testing.T) {
	const request = "GET /payments/{id}"
	lookup := func(note model.LookupNote, answer *payment.Answer) model.TimelineEntry {
		return model.TimelineEntry{Kind: model.EntryLookup, Lookup: &note, Answer: answer}
	}
	missing, noPayment := &payment.Answer{Missing: true}, &payment.Answer{NoPayment: true}
	for _, c := range []struct {
		step         model.TimelineEntry
		result, text string
	}{
		{lookup(model.LookupNote{}, missing), api.LookupImpossible, "cannot be asked"},
		{lookup(model.LookupNote{Request: request, Found: true}, nil), api.LookupFound, "gives no status"},
		{lookup(model.LookupNote{Request: request, Found: true}, noPayment), api.LookupNoPayment, "not that of a payment"},
		{model.TimelineEntry{Kind: model.EntryAnswer, Answer: noPayment}, api.LookupNoPayment, "not that of a payment"},
		{model.TimelineEntry{Kind: model.EntryAnswer, Answer: missing}, api.LookupNotFound, "has not described"},
		{model.TimelineEntry{Kind: model.EntryAnswer, Report: &inbox.PaymentData{Outcome: "paid"}}, api.LookupFound, "it is paid"},
	} {
		got := lookupIn(c.step)
		if got == nil || got.Result != c.result {
			t.Fatalf("%+v: got %+v, want %s", c.step, got, c.result)
		}
		testenv.Contains(t, got.Text, c.text)
	}
}
