package money

import (
	"slices"

	"github.com/postern/postern/internal/payment"
)

// vocabulary returns the statuses of a kind that are spelled out. If several cases list a status, the first one counts,
// because a later case describes a related object or an exception.
func (rules *Rules) vocabulary(kind payment.Kind) (known table) {
	for r := range rules.top.all() {
		if r.kind != kind {
			continue
		}
		for _, candidate := range slices.Concat(r.words, r.outcomes) {
			if !isPattern(candidate.word) && !known.lists(candidate.word) {
				known = append(known, candidate)
			}
		}
	}
	return known
}

// A Word is a status, and the outcome that it means by itself. The Outcome is empty if it needs other fields.
type Word struct {
	Status  string
	Outcome payment.Outcome
}

// Words lists the statuses of a kind.
func (rules *Rules) Words(kind payment.Kind) (words []Word) {
	for _, r := range rules.vocabulary(kind) {
		words = append(words, Word{r.word, outcomeOf(r.meaning)})
	}
	return words
}
