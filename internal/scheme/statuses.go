package scheme

import (
	"slices"
	"strings"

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
}

// Stored ranks are compared across versions of a preset, so there are gaps for steps that are added later.
const (
	rankStep  = 10
	rankFinal = 1000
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
	for _, status := range slices.Concat(slices.Concat(st.steps...), st.final, st.afterFinal) {
		if seen[strings.ToLower(status)] {
			v.Errorf("lists %q twice; a status has one rank", status)
		}
		seen[strings.ToLower(status)] = true
	}
	return st
}

func (st statuses) rank(status string) (rank int, final bool) {
	if containsFold(st.final, status) {
		return rankFinal, true
	}
	step := slices.IndexFunc(st.steps, func(step []string) bool { return containsFold(step, status) })
	return (step + 1) * rankStep, false
}
