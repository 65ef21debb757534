package events

import (
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// Postgres returns the backend for PostgreSQL, where other nodes write at the same time.
func Postgres() func() Backend {
	return func() Backend { return new(postgres) }
}

type postgres struct {
	// spare holds row numbers that have been drawn from the sequences and not yet used.
	spare []rowIDs
}

func (p *postgres) prefetch(t *tx, arrivals []*arrival) {
	p.prefetchKeys(t, arrivals)
	if t.Failed() {
		return
	}
	var objects, duplicated []int64
	fresh := 0
	for _, a := range arrivals {
		t.lookUp(a)
		switch a.result() {
		case model.Replay:
		case model.Duplicate:
			duplicated = append(duplicated, a.identity.ref)
		case model.New:
			fresh++
			if a.object.known() {
				objects = append(objects, a.object.ref)
			}
		}
	}
	t.lockObjects(objects)
	t.LockRows("events", "seq", duplicated)
	if len(objects) > 0 {
		// Draw again under the payments' locks, so that the events of one payment get rising row numbers.
		p.reserve(t, fresh)
	}
}

// prefetchKeys also draws row numbers for the arrivals of which nothing is known, which saves a round trip.
func (p *postgres) prefetchKeys(t *tx, arrivals []*arrival) {
	var identities, fingerprints, objects [][]byte
	for _, a := range arrivals {
		identities = append(identities, a.identity.key[:])
		fingerprints = append(fingerprints, a.fingerprint.key[:])
		objects = append(objects, a.object.key[:])
	}
	query := t.Query(`
		SELECT n, a, b, c,
			CASE WHEN greatest(a, b, c) < 0 THEN nextval('postern.event_ids') ELSE 0 END,
			CASE WHEN greatest(a, b, c) < 0 THEN nextval('postern.object_ids') ELSE 0 END
		FROM (SELECT n,
				coalesce((SELECT ref FROM postern.marks WHERE digest = k.a), -1) AS a,
				coalesce((SELECT ref FROM postern.marks WHERE digest = k.b), -1) AS b,
				coalesce((SELECT ref FROM postern.marks WHERE digest = k.c), -1) AS c
			FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) WITH ORDINALITY k (a, b, c, n) OFFSET 0) refs`,
		identities, fingerprints, objects)
	refs := make(map[dedupe.Key]int64, 3*len(arrivals))
	var n, identity, fingerprint, object int64
	var ids rowIDs
	for range query.Each(&n, &identity, &fingerprint, &object, &ids.event, &ids.object) {
		a := arrivals[n-1]
		refs[a.identity.key], refs[a.fingerprint.key], refs[a.object.key] = identity, fingerprint, object
		if ids.event != 0 {
			p.spare = append(p.spare, ids)
		}
	}
	t.keys.SetPrefetched(refs)
}

func (p *postgres) reserve(t *tx, count int) {
	var ids rowIDs
	query := t.Query(`
		SELECT nextval('postern.event_ids'), nextval('postern.object_ids') FROM generate_series(1, $1::bigint)`, count)
	p.spare = db.All(query, &ids, &ids.event, &ids.object)
}

func (p *postgres) newRowIDs(t *tx) (ids rowIDs) {
	if len(p.spare) == 0 {
		p.reserve(t, 1)
	}
	if !t.Failed() {
		ids, p.spare = p.spare[0], p.spare[1:]
	}
	return ids
}

// addFormerKeys makes a new event known under its former identities too. During an upgrade, the provider's retry may
// reach a node of the earlier version.
func (*postgres) addFormerKeys(t *tx, a *arrival) {
	for _, identity := range a.FormerIdentities {
		former := a.identityKey(identity)
		if !t.keys.Has(former) && !t.keys.IsForOlderNodes(former) {
			t.keys.Add(former, dedupe.Identity, dedupe.ForOlderNodes)
		}
	}
}

// noteFirstEvents writes last, because sources come last in the order of locks.
func (*postgres) noteFirstEvents(t *tx, sources []int64) {
	t.LastBeforeCommit(func() {
		t.Exec(`UPDATE postern.sources SET used = 1
			WHERE id IN (SELECT id FROM postern.sources WHERE id = ANY ($1) ORDER BY id FOR UPDATE)`, sources)
	})
}
