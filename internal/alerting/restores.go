package alerting

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/spec"
)

func (r *round) checkRestores(ctx context.Context) error {
	restore, found, err := r.OpenRestore(ctx)
	if !found {
		return err
	}
	summary := fmt.Sprintf("At %s the store was found to be an earlier copy. %s "+
		"Keys that were retired since the backup may be valid again, and payloads that were erased may be back.",
		utc(restore.NoticedAt), restore.Cause)
	if !restore.LastRecordAt.IsZero() {
		summary += " The copy's audit log ends at " + utc(restore.LastRecordAt) + "."
	}
	r.report(finding{
		name: spec.StoreRestored, subject: "store", summary: summary,
		nextStep: "Repeat the retirements and erasures from an audit log that was saved before the restore: " +
			"postern audit repeat FILE. Without such a log, check the keys with \"postern keys list\", " +
			"repeat the erasures by hand, and run: postern audit dismiss-restore --reason TEXT",
	})
	return nil
}
