package scheme

import "github.com/postern/postern/internal/payment"

// HasPayments reports whether the scheme describes payments.
func (s *Scheme) HasPayments() bool { return false }

// Reports returns what a verified body says about payments: nothing, one report, or several for a batch.
func (s *Scheme) Reports([]byte) []payment.Report { return nil }

// OutcomeOf returns the outcome that a status word means by itself, or "" if the word is unknown or needs other fields.
// It is for a reconciler's answer, an operator's word and the stored status of an object. Case is ignored.
func (s *Scheme) OutcomeOf(payment.Kind, string) payment.Outcome { return "" }

// StatusWords lists every status that the scheme knows, whether it means an outcome or not.
func (s *Scheme) StatusWords() []string { return nil }

// HasOwnObjects reports whether a source has replaced its scheme's object_id, status or statuses.
func (s *Scheme) HasOwnObjects() bool { return false }
