package events

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
)

// This file counts duplicates, and keeps each variant: a duplicate whose body differs from its event's. If event_id is
// badly chosen, a variant is really another event. A variant for which that is possible is a suspect.

const (
	// maxDuplicates of one event are listed. All are counted.
	maxDuplicates = 16
	// maxHarmlessVariants bounds the variants that differ only in fields that vary. All others are kept.
	maxHarmlessVariants = 8
)

// compare compares an arrival with a stored body. Without a Content, it compares the bytes.
func (a *arrival) compare(stored []byte) model.Comparison {
	switch {
	case a.Content != nil:
		return a.Content.Compare(stored)
	case bytes.Equal(stored, a.Body):
		return model.Comparison{Identity: a.Identity}
	}
	return model.Comparison{Identity: sha256.Sum256(stored), Differs: []string{"body"}}
}

// matches reports whether a stored body differs from an arrival only in fields that vary.
func (a *arrival) matches(stored []byte) bool { return len(a.compare(stored).Differs) == 0 }

// isCertain reports whether the arrival's identity proves that it repeats an event.
func (a *arrival) isCertain() bool { return a.OwnID && a.doubtedAs == nil }

// noteDuplicate counts a duplicate, and keeps it if it is a variant. It reports whether a suspect now waits.
func (t *tx) noteDuplicate(a *arrival) (suspect bool) {
	seq := a.identity.ref
	original, found := t.countDuplicate(a, a.identity)
	switch {
	case a.repairs:
		return false
	case !found:
		return t.noteDuplicateOfPruned(a)
	case original.sameBody:
		return original.otherLabels
	}
	e, _ := record.Read(t.Conn, seq)
	// Without the original body, nothing shows that the two are one event.
	var differs []string
	mayDiffer := true
	if e.Readable() {
		differs = a.compare(e.Body).Differs
		mayDiffer = len(differs) > 0
	}
	suspect = original.otherLabels || mayDiffer && !a.isCertain()
	if !suspect && e.ErasedAt != 0 {
		return false
	}
	if suspect && t.promotedAs(a, a.identity, recentPromotions) != nil {
		return false
	}
	return t.keepVariant(a, seq, suspect, differs)
}

// A likeness says how a duplicate compares with its event. otherLabels is set if the type or the status differs.
type likeness struct{ sameBody, otherLabels bool }

// countDuplicate counts a duplicate of an event, which also locks the event. It finds nothing if the event is pruned.
func (t *tx) countDuplicate(a *arrival, event lookup) (l likeness, found bool) {
	var number int64
	found = t.Query(`
		UPDATE {events} SET duplicates = duplicates + 1 WHERE seq = $1 AND digest = $2
		RETURNING body_digest = $3, type <> $4 OR status <> $5, duplicates`,
		event.ref, event.key[:], a.BodyDigest[:], a.Type, a.Status).One(&l.sameBody, &l.otherLabels, &number)
	if found && number <= maxDuplicates {
		t.Insert("duplicates").Int("event", event.ref).Int("number", number).Int("received_at", a.ReceivedAt.UnixMilli()).
			Text("key_id", a.KeyID).Text("trace_id", a.TraceID)
	}
	return l, found
}

// noteDuplicateOfPruned keeps a duplicate of a pruned event as a suspect, unless it is certainly a known event.
func (t *tx) noteDuplicateOfPruned(a *arrival) (suspect bool) {
	if a.isCertain() || t.wasPrunedWith(a.identity, a) || t.firstKnown(a.promotedKeys(a.identity.key)...) != nil {
		return false
	}
	return t.keepVariant(a, t.standInFor(a), true, nil)
}

// wasPrunedWith reports whether a pruned event had the arrival's body.
func (t *tx) wasPrunedWith(event lookup, a *arrival) bool {
	check := record.PrunedBodyCheck(event.key[:], a.BodyDigest[:])
	return t.Query(`SELECT 1 FROM {pruned} WHERE event = $1 AND body_check = $2`, event.ref, check).Exists()
}

// standInFor returns the row number of the event under which the suspects of a pruned event are listed. That stand-in
// has no payload and no delivery, and is made when it is first needed.
func (t *tx) standInFor(a *arrival) int64 {
	standIn := a.identity
	// An earlier stand-in may have been pruned too.
	for found := false; !found && !t.Failed(); {
		standIn.key = standIn.key.Derive([]byte("stand-in"))
		standIn.ref = t.keys.Ref(standIn.key)
		if !standIn.known() {
			standIn.ref = t.addStandIn(a, standIn.key)
		}
		_, found = t.countDuplicate(a, standIn)
	}
	return standIn.ref
}

func (t *tx) addStandIn(a *arrival, identity dedupe.Key) (seq int64) {
	at := record.Position{Identity: identity, Seq: t.backend.newRowIDs(t).event, Source: a.source.ID}
	empty := &model.Arrival{
		EventID: a.EventID, Type: a.Type, Status: a.Status, ReceivedAt: a.ReceivedAt, KeyID: a.KeyID, TraceID: a.TraceID,
		BodyDigest: sha256.Sum256(nil),
	}
	t.keys.Add(identity, dedupe.Identity, at.Seq)
	record.InsertEvent(t.Tx, at, empty)
	record.InsertPayload(t.Tx, at, empty)
	t.Exec(`UPDATE {events} SET erased_at = $1 WHERE seq = $2`, t.Now, at.Seq)
	return at.Seq
}

// keepVariant stores a variant of an event, unless it is there already. It reports whether it waits for an operator.
func (t *tx) keepVariant(a *arrival, seq int64, suspect bool, differs []string) (waits bool) {
	state, ownKey := "", []byte{}
	if suspect {
		key := a.promotedKey(a.identity.key)
		state, ownKey = string(model.VariantSuspect), key[:]
	}
	// A suspect is kept even if its body is there as a harmless variant, because nobody would look at that one.
	const isSame = `(body_digest = $1 AND (state <> '' OR $2 = '') OR state <> '' AND own_digest = $3)`
	var last, same, waiting int64
	t.Query(`
		SELECT coalesce(max(number), 0), count(*) FILTER (WHERE `+isSame+`),
			count(*) FILTER (WHERE `+isSame+` AND `+record.IsSuspect+`)
		FROM {variants} WHERE event = $4`, a.BodyDigest[:], state, ownKey, seq).One(&last, &same, &waiting)
	harmless := !suspect && len(differs) == 0
	if same > 0 || harmless && last >= maxHarmlessVariants {
		return suspect && waiting > 0
	}

	t.TakeSpace(len(a.Body))
	facts := record.FactsOf(a.Arrival)
	facts.KnownAs = a.identity.key[:]
	if a.doubtedAs != nil {
		facts.OwnIdentity = a.doubtedAs[:]
	}
	factsText, err := json.Marshal(facts)
	t.Fail(err)
	differsText, err := json.Marshal(differs)
	t.Fail(err)
	number := last + 1
	t.Insert("variants").Int("event", seq).Int("number", number).Blob("body_digest", a.BodyDigest[:]).Text("state", state).
		Blob("body", t.Encode(codec.VariantBody.At(seq, number), a.Body)).
		Text("facts", t.EncodeText(codec.VariantFacts.At(seq, number), string(factsText))).
		Text("differs", t.EncodeText(codec.VariantDiffers.At(seq, number), string(differsText))).
		Blob("own_digest", ownKey).Int("unread", record.UnreadNew).
		Int("checksum", record.Checksum(a.BodyDigest[:], string(factsText)))
	return suspect
}

func (t *tx) variantBody(seq, number int64) (body []byte) {
	t.Query(`SELECT body FROM {variants} WHERE event = $1 AND number = $2`, seq, number).One(&body)
	body, _ = t.Decode(codec.VariantBody.At(seq, number), body)
	return body
}
