package events

import (
	"bytes"
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// A request is one call of Accept.
type request struct {
	arrival model.Arrival
	keys    saltedKeys
	receipt model.Receipt
	// repairs is set if the arrival is a good copy of a damaged event.
	repairs  bool
	verdicts verdicts
	// unchecked is set if the transaction has left the request out, because it has found a where that is new to this
	// node. A request isRetry after that, and is not left out again.
	unchecked, isRetry bool
}

// Accept stores an arrival, unless it is known, and queues its deliveries in the same commit. A nil error means that
// the event survives a crash, whoever stored it. After an error it may or may not be stored; calling again is safe.
//
// Calls that wait at the same time share one commit, which acceptAll fills.
func (s *Store) Accept(ctx context.Context, a model.Arrival) (model.Receipt, error) {
	r := &request{arrival: cleaned(a)}
	// Hashing here saves the one writer that work.
	r.keys = keysOf(&r.arrival, s.parts.Routes.Salt(a.Source))
	r.verdicts = s.checkAhead(&r.arrival)
	err := s.requests.Do(ctx, r)
	if err == nil && r.unchecked {
		r.verdicts, r.isRetry = s.checkAhead(&r.arrival), true
		err = s.requests.Do(ctx, r)
	}
	if err == nil && r.repairs {
		err = s.repair(ctx, &r.arrival)
	}
	if err != nil {
		return model.Receipt{}, db.Wrap("store event", err)
	}
	return r.receipt, nil
}

// cleaned returns an arrival whose content cannot fail the commit that it shares.
func cleaned(a model.Arrival) model.Arrival {
	for _, label := range []*string{
		&a.EventID, &a.Type, &a.Object, &a.ObjectKind, &a.Status, &a.KeyID, &a.TraceID, &a.ContentType,
	} {
		*label = db.Label(*label)
	}
	return a
}

// acceptAll is the transaction of all waiting requests.
func (s *Store) acceptAll(dbTx *db.Tx, requests []*request) (culprit int) {
	t := s.begin(dbTx, s.parts.Index.Begin(dbTx))
	arrivals := make([]*arrival, len(requests))
	for i, r := range requests {
		arrivals[i] = t.withKeysLike(&r.arrival, r.keys)
		if t.Failed() {
			return i
		}
		arrivals[i].verdicts = r.verdicts
	}
	t.backend.prefetch(t, arrivals)
	if t.Failed() {
		return db.NoCulprit
	}
	for i, a := range arrivals {
		r := requests[i]
		r.unchecked = !r.isRetry && !a.isChecked()
		if r.unchecked {
			continue
		}
		r.receipt = t.accept(a)
		r.repairs = a.repairs
		if t.Failed() {
			return i
		}
	}
	t.finish()
	return db.NoCulprit
}

// An arrival is a verified request, with its dedupe keys and what the transaction has found out about it.
type arrival struct {
	*model.Arrival
	source                        *routes.SourceRow
	identity, fingerprint, object lookup
	verdicts                      verdicts

	// These two are nil unless the source's event_id has changed; see former.go.
	// doubtedAs is set if the arrival only may be a duplicate. It holds the identity under the current event_id.
	doubtedAs *dedupe.Key
	// sharedWith is set if the old event_id could not tell the arrival from another event. It holds that event's key.
	sharedWith *lookup
	// repairs is set for a good copy of a damaged event.
	repairs bool
	// recovered is set for a rejected request that is stored long after it came.
	recovered bool
}

// A lookup is a dedupe key with its Ref.
type lookup struct {
	key dedupe.Key
	ref int64
}

func (l lookup) known() bool { return l.ref != dedupe.Unknown }

// withKeys computes an arrival's dedupe keys. It does not look them up.
func (t *tx) withKeys(in *model.Arrival) *arrival { return t.withKeysLike(in, saltedKeys{}) }

// withKeysLike takes keys that were computed in advance, unless the store has another salt for the source.
func (t *tx) withKeysLike(in *model.Arrival, keys saltedKeys) *arrival {
	if t.sources[in.Source] == nil {
		t.sources[in.Source] = routes.Find(t.Tx, in.Source)
		t.owner.rememberWheres(in.Source, t.sources[in.Source])
	}
	a := &arrival{Arrival: in, source: t.sources[in.Source]}
	if keys.salt == nil || !bytes.Equal(keys.salt, a.source.Salt) {
		keys = keysOf(in, a.source.Salt)
	}
	a.identity.key, a.fingerprint.key, a.object.key = keys.identity, keys.fingerprint, keys.object
	return a
}

// saltedKeys are an arrival's dedupe keys under one salt.
type saltedKeys struct {
	salt                          []byte
	identity, fingerprint, object dedupe.Key
}

func keysOf(a *model.Arrival, salt []byte) saltedKeys {
	return saltedKeys{
		salt:        salt,
		identity:    dedupe.Hash(dedupe.Identity, salt, a.Identity[:]),
		fingerprint: dedupe.Hash(dedupe.Fingerprint, salt, a.Fingerprint[:]),
		object:      dedupe.Hash(dedupe.Object, salt, a.ObjectKey),
	}
}

func (a *arrival) identityKey(identity [32]byte) dedupe.Key {
	return dedupe.Hash(dedupe.Identity, a.source.Salt, identity[:])
}

// accept stores an arrival if it is new, and notes it if it is a duplicate.
func (t *tx) accept(a *arrival) model.Receipt {
	receipt := model.Receipt{Result: t.classify(a)}
	if a.identity.known() || receipt.Result == model.New {
		receipt.ID = dedupe.FormatID(a.identity.key[:])
	}
	a.repairs = a.identity.known() && t.canRepair(a)
	switch receipt.Result {
	case model.Replay:
		t.ConfirmReads()
	case model.Duplicate:
		receipt.Suspect = t.noteDuplicate(a)
	case model.New:
		t.backend.addFormerKeys(t, a)
		receipt.Filtered = t.store(a)
	}
	return receipt
}

// classify decides whether an arrival is new, a duplicate or a replay, and records its fingerprint.
func (t *tx) classify(a *arrival) model.DedupeResult {
	t.lookUp(a)
	t.useFormerIdentity(a)
	result := a.result()
	if t.noteDoubt(a) {
		result = model.Duplicate
	}
	if !a.fingerprint.known() {
		t.keys.Add(a.fingerprint.key, dedupe.Fingerprint, max(a.FingerprintUntil.UnixMilli(), 0))
	}
	return result
}

func (t *tx) lookUp(a *arrival) {
	a.identity.ref = t.keys.Ref(a.identity.key)
	a.fingerprint.ref = t.keys.Ref(a.fingerprint.key)
	a.object.ref = dedupe.Unknown
	if a.Object != "" {
		a.object.ref = t.keys.Ref(a.object.key)
	}
}

// result is the rule of the duplicate check.
func (a *arrival) result() model.DedupeResult {
	switch {
	case a.fingerprint.known():
		return model.Replay
	case a.identity.known():
		return model.Duplicate
	}
	return model.New
}

// store writes a new event, and a delivery for each destination that takes it. It returns why the others do not.
func (t *tx) store(a *arrival) []model.Filtering {
	t.TakeSpace(len(a.Body))
	ids := t.backend.newRowIDs(t)
	at := record.Position{Identity: a.identity.key, Seq: ids.event, Source: a.source.ID}
	t.keys.Add(at.Identity, dedupe.Identity, at.Seq)
	if a.Object != "" {
		at.Object, at.Sequence, at.Previous = t.addToObject(a, ids)
	}
	record.InsertEvent(t.Tx, at, a.Arrival)
	record.InsertPayload(t.Tx, at, a.Arrival)
	if !a.source.HasEvents {
		a.source.HasEvents = true
		t.newlyUsed = append(t.newlyUsed, a.source.ID)
	}
	return t.addDeliveries(a, at)
}

// finish writes what the job has gathered. The commit follows.
func (t *tx) finish() {
	t.saveObjects()
	t.owner.parts.Queue.Add(t.Tx, t.deliveries)
	if len(t.newlyUsed) > 0 {
		t.backend.noteFirstEvents(t, t.newlyUsed)
	}
}
