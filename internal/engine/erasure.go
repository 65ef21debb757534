package engine

import (
	"context"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/keystore"
	"github.com/postern/postern/internal/store/rejectstore"
	"github.com/postern/postern/internal/store/restores"
)

// erase first reads what the payloads say about payments.
func (e *Engine) erase(ctx context.Context, r model.ErasureRequest) (model.Erasure, error) {
	if err := e.Ledger.CatchUp(ctx); err != nil {
		return model.Erasure{}, err
	}
	r.Names = e.namesIn
	erased, err := e.store.Retention.Erase(ctx, r)
	_ = e.store.Restores.Check(ctx) // It runs again within a second.
	return erased, err
}

func (e *Engine) namesIn(source string, body []byte) (names model.BodyNames) {
	s := e.Ingress.Sources()[source]
	if s == nil {
		return names
	}
	add := func(to *[]string, id string) {
		if id != "" {
			*to = append(*to, id)
		}
	}
	var object string
	names.EventID, names.OwnID, object = s.Verifier.NamesIn(body)
	names.OrderScope = s.OrderScope
	add(&names.Objects, object)
	if s.Scheme.HasPayments() {
		for _, report := range s.Scheme.Reports(body) {
			add(&names.Objects, report.ID)
			add(&names.Orders, report.OrderID)
		}
	}
	return names
}

// wipeEvery is how often a wipe that is still owed is tried again.
const wipeEvery = 10 * time.Second

// runWipes finishes the wipes that a crash or a long read has stopped. A wipe may take long, so no other job waits for it.
func (e *Engine) runWipes(ctx context.Context) {
	failing := false
	for job.Sleep(ctx, time.Second); ctx.Err() == nil; job.Sleep(ctx, wipeEvery) {
		err := e.store.Cluster.RunSingleton(ctx, "wipe erased rows", wipeEvery, func(ctx context.Context) error {
			left, err := e.store.Retention.Wipe(ctx)
			if left != "" {
				e.log.Warn("erased bytes remain in the database's files", "hint", left)
			}
			return err
		})
		if err != nil && !failing && ctx.Err() == nil {
			e.log.Warn("removing erased bytes from the database's files failed, and will be tried again", "error", err)
		}
		failing = err != nil
	}
}

// rejectionStore keeps no refused resend of an erased event.
type rejectionStore struct {
	*rejectstore.Store
	engine *Engine
}

func (s rejectionStore) KeepRejections(ctx context.Context, source string, all []model.Rejection) (int, error) {
	e := s.engine
	wanted, err := e.store.Retention.WithoutErased(ctx, source, all, e.namesIn)
	if err != nil {
		return 0, err
	}
	if len(wanted) < len(all) {
		e.log.Info("refused requests are not kept, because they repeat erased events",
			"source", source, "requests", len(all)-len(wanted))
	}
	kept, err := s.Store.KeepRejections(ctx, source, wanted)
	return kept + len(all) - len(wanted), err
}

// keyStore makes sure that a restore right after a change of keys is noticed.
type keyStore struct {
	*keystore.Store
	restores *restores.Store
}

func (s keyStore) ChangeKeys(
	ctx context.Context, action, subject string, decide func(model.KeySnapshot) (model.KeyChange, error),
) (int64, error) {
	revision, err := s.Store.ChangeKeys(ctx, action, subject, decide)
	_ = s.restores.Check(ctx) // It runs again within a second.
	return revision, err
}
