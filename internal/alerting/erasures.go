package alerting

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/spec"
)

func (r *round) checkErasures(ctx context.Context) error {
	events, complete, err := r.ReturnedPayloads(ctx)
	if err != nil || len(events) == 0 && complete {
		return err
	}
	f := finding{name: spec.ErasedPayloadReturned, subject: "store", unsure: len(events) == 0}
	if len(events) > 0 {
		first := events[0]
		f.summary = fmt.Sprintf("Events that have the same body as an erased one: %d. The first is %s, of %s.",
			len(events), first.ID, first.Source)
		f.nextStep = "Once it has been delivered, erase it and its copies with: postern events erase " + first.ID + " --reason TEXT"
		f.about.Event = first.ID
	}
	r.report(f)
	return nil
}
