package scheme

import (
	"bytes"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme/money"
	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/verify/presets"
)

// readPayments needs the scheme's other fields.
func (s *Scheme) readPayments(v yamlread.Value) {
	switch {
	case !v.Present():
	case s.hint && s.API != nil:
		// This is a source's block, and it changes how the API's answers are read.
		if money.Read(v, s.payments, money.Coverage{}) == nil {
			v.Errorf("cannot be empty, because this provider's events are its API's answers about payments")
		}
	case s.hint:
		s.claims = money.Read(v, s.claims, money.Coverage{})
	default:
		signed := money.Coverage{Signature: s.signatureField}
		if s.rewrite != nil {
			signed.Only = s.rewrite.Signed
		}
		if !s.coversBody() && len(v.List()) > 0 {
			v.Errorf("needs a signed body, because anyone could change the amounts; add {body} to signed")
		}
		s.payments = money.Read(v, s.payments, signed)
	}
	s.words = nil
	if s.payments == nil {
		return
	}
	s.payments.UseEventTime(describeFields(s.fields.eventTime))
	s.words = map[payment.Kind][]money.Word{}
	for _, kind := range []payment.Kind{payment.KindPayment, payment.KindPayout} {
		s.words[kind] = s.payments.Words(kind)
	}
}

// HasPayments reports whether the scheme describes payments.
func (s *Scheme) HasPayments() bool { return s.payments != nil }

// Reports returns what a verified body says about payments: nothing, one report, or several for a batch.
// It is safe for concurrent use.
func (s *Scheme) Reports(body []byte) []payment.Report {
	if s.hint && s.API != nil {
		return s.API.ReportsIn(body)
	}
	return s.reportsOf(s.payments, body)
}

func (s *Scheme) reportsOf(rules *money.Rules, body []byte) []payment.Report {
	if rules == nil {
		return nil
	}
	document, ok := s.documentOf(body)
	if !ok {
		return nil
	}
	return rules.Reports(document)
}

// documentOf returns the signed content of a body, or an empty document and false.
func (s *Scheme) documentOf(body []byte) (document money.Document, ok bool) {
	if s.rewrite != nil && (s.rewrite.Format == rewrite.Form && !s.hint || s.rewrite.Pack != nil) {
		// The signature covers some decoded fields or an envelope, and the rest of the body must not be read.
		rewritten, err := s.rewrite.Apply(body, s.signatureField)
		if err != nil {
			return document, false
		}
		body = rewritten.Fields
	}
	switch unmarked := bytes.TrimPrefix(body, []byte(byteOrderMark)); {
	case startsAsJSON(unmarked):
		document = money.JSON(bytes.TrimSpace(unmarked))
	case mayBeForm(body):
		document = money.Form(func(yield func(money.FormField) bool) {
			for f := range formFields(string(body)) {
				if !yield(money.FormField{Name: f.name, Text: strings.Clone(f.text), Flawed: f.flawed}) {
					return
				}
			}
		})
	default:
		return document, false
	}
	// A recipe that signs single fields signs them as they are written.
	document.SignsDoubles = s.rewrite != nil && s.rewrite.Signed == nil && s.rewrite.Pack == nil
	return document, true
}

// OutcomeOf returns the outcome that a status word means by itself, or "" if the word is unknown or needs other fields.
// It is for a reconciler's answer, an operator's word and the stored status of an object. Case is ignored.
func (s *Scheme) OutcomeOf(kind payment.Kind, status string) payment.Outcome {
	outcome, _ := s.meaningOf(kind, status)
	return outcome
}

// MeansPaidInAnyPreset reports whether some provider uses a status word for a paid payment. It parses every preset.
func MeansPaidInAnyPreset(status string) bool {
	return slices.ContainsFunc(presets.Names(), func(name string) bool {
		s, err := Preset(name)
		return err == nil && s.OutcomeOf(payment.KindPayment, status) == payment.Paid
	})
}

func (s *Scheme) meaningOf(kind payment.Kind, status string) (outcome payment.Outcome, known bool) {
	for _, word := range s.words[kind] {
		if strings.EqualFold(word.Status, status) {
			return word.Outcome, true
		}
	}
	return "", false
}

// rawOutcome is like OutcomeOf, for an event whose kind has not been read.
func (s *Scheme) rawOutcome(status string) payment.Outcome {
	if outcome, known := s.meaningOf(payment.KindPayment, status); known {
		return outcome
	}
	return s.OutcomeOf(payment.KindPayout, status)
}

// StatusWords lists every status that the scheme knows, whether it means an outcome or not.
func (s *Scheme) StatusWords() []string {
	all := s.fields.statuses.words()
	for _, word := range slices.Concat(s.words[payment.KindPayment], s.words[payment.KindPayout]) {
		if !containsFold(all, word.Status) {
			all = append(all, word.Status)
		}
	}
	return all
}

// HasOwnObjects reports whether a source has replaced its scheme's object_id, status or statuses.
func (s *Scheme) HasOwnObjects() bool { return s.fields.ownObjects }
