package scheme

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/yamlread"
)

// statuses ranks the statuses of a payment. Case is ignored.
type statuses struct {
	// steps are in rising order of rank. The statuses in one step have the same rank.
	steps [][]string
	// final statuses rank above every step.
	final []string
	// afterFinal statuses may follow any other status. Like unknown statuses, they have no rank: they are never stale,
	// and never make another status stale.
	afterFinal []string

	// own is set if a source has written the statuses. They are then ranked only as they are written.
	own bool
	// ranked lists the steps and the final statuses.
	ranked []rankedStatus
}

type rankedStatus struct {
	status string
	rank   int
	final  bool
}

// Stored ranks are compared across versions of a preset, so there are gaps for steps that are added later.
const (
	rankStep  = 10
	rankFinal = 1000
	// rankPaidStep is for a status that means paid, but that a final status follows.
	rankPaidStep = rankFinal - rankStep/2
)

func readStatuses(v yamlread.Value) statuses {
	o := v.Object("ranks", "final", "after_final")
	st := statuses{final: o.Get("final").Words(), afterFinal: o.Get("after_final").Words()}
	for _, step := range o.Get("ranks").List() {
		st.steps = append(st.steps, step.Words())
	}
	if len(st.steps) >= rankFinal/rankStep {
		o.Get("ranks").Errorf("has more than %d steps", rankFinal/rankStep-1)
	}
	seen := map[string]bool{}
	for _, status := range st.words() {
		if seen[strings.ToLower(status)] {
			v.Errorf("lists %q twice; a status has one rank", status)
		}
		seen[strings.ToLower(status)] = true
	}
	return st
}

func (st *statuses) words() []string {
	return slices.Concat(slices.Concat(st.steps...), st.final, st.afterFinal)
}

// setRanks orders the statuses as their outcomes are ordered. An underpaid payment is not final, as more money may come.
func (st *statuses) setRanks(outcomeOf func(status string) payment.Outcome) {
	if st.own {
		outcomeOf = func(string) payment.Outcome { return "" }
	}
	st.ranked = nil
	for i, step := range st.steps {
		for _, status := range step {
			rank := (i + 1) * rankStep
			if outcome := outcomeOf(status); outcome == payment.Underpaid || outcome == payment.Paid {
				rank = min(outcome.EventRank(), rankPaidStep)
			}
			st.ranked = append(st.ranked, rankedStatus{status, rank, false})
		}
	}
	for _, status := range st.final {
		outcome := outcomeOf(status)
		st.ranked = append(st.ranked, rankedStatus{status, cmp.Or(outcome.EventRank(), rankFinal), outcome != payment.Underpaid})
	}
}

func (st *statuses) rank(status string) (rank int, final bool) {
	for _, r := range st.ranked {
		if strings.EqualFold(r.status, status) {
			return r.rank, r.final
		}
	}
	return 0, false
}
