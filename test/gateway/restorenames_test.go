package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

// named gives the source of a configuration another name than "shop".
func named(name, yaml string) string { return strings.Replace(yaml, "  shop:", "  "+name+":", 1) }

func TestRepeatFollowsARenamedSource(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ afterRename, wantSteps string }{
		"the rotation stands":    {"", "add key v2 by_hand, end key v1 repeated"},
		"the rotation is undone": {"POST keys/undo?source=store&id=v2", "retire key v2 not_needed, give key v1 in_effect"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, master("a")+source("provider: generic", keys))
			restore := r.backUp()
			testenv.Contains(t, r.adds("keys/rotate?source=shop&id=v2", "next"), "<nil>")
			testenv.Check(t, r.reload(master("a")+named("store", source("provider: generic", "renamed_from: shop", keys))))
			if c.afterRename != "" {
				ask[api.Result](r, c.afterRename)
			}
			log := r.savedLog()
			restore()

			var steps []string
			for _, step := range r.repeatLog(log).Steps {
				testenv.Contains(t, step.What, "of source store")
				if step.Result == api.StepByHand {
					testenv.Contains(t, step.Why, "postern keys add --id v2 --source store")
				}
				steps = append(steps, strings.Join(append(strings.Fields(step.What)[:3], step.Result), " "))
			}
			if got := strings.Join(steps, ", "); got != c.wantSteps {
				t.Errorf("the steps are %q, want %q", got, c.wantSteps)
			}
		})
	}
}

func TestRepeatRetiresNoKeyOfAnotherSource(t *testing.T) {
	t.Parallel()
	shop := source("provider: generic", keys)
	r := start(t, shop+strings.TrimPrefix(named("old", shop), "sources:\n"))
	restore := r.backUp()
	ask[api.Result](r, "POST keys/retire?force=true&source=old&id=v1")
	testenv.Check(t, r.reload(shop))
	log := r.savedLog()
	restore()

	got := r.repeatLog(log)
	r.accepts("still taken")
	if got.Complete || got.Count(api.StepFailed) != 1 {
		t.Errorf("the operator must decide whether it is the same source, and the repeat is %+v", got)
	}
	testenv.Contains(t, fmt.Sprint(got.Steps), "postern keys retire --id v1 --source shop")
}
