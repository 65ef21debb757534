package sqlstore

import (
	"database/sql"
)

// An object is a row of objects, held by a transaction until writeBack.
type object struct {
	source                           int64
	kind, name, status               string
	sequence, rank, final, lastEvent int64
	stored, changed                  bool
}

// loadObjects also locks them. Whoever numbers an object's event, or releases
// its next, holds that lock.
func (t *tx) loadObjects(ids set) error {
	if len(ids) == 0 {
		return nil
	}
	rows, err := t.ask(`
		SELECT id, source, kind, name, status, sequence, rank, final, last_event FROM objects
		WHERE id`+inSet+` ORDER BY id /*shared: FOR UPDATE */`, ids)
	if err != nil {
		return err
	}
	_, err = scanAll(rows, func(rows *sql.Rows) (id int64, err error) {
		o := &object{stored: true}
		err = rows.Scan(&id, &o.source, &o.kind, &o.name, &o.status, &o.sequence, &o.rank, &o.final, &o.lastEvent)
		t.objects[id] = o
		return id, err
	})
	return err
}

func (c *claim) newObject() *object {
	return &object{source: c.source.id, kind: c.ObjectKind, name: c.Object, changed: true}
}

// objectOf returns a claim's object, and mends its row if that is damaged. Refusing
// the payment's events would lose them.
func (t *tx) objectOf(c *claim, id int64) (o *object, err error) {
	if t.objects[id] == nil {
		if err = t.flush(); err == nil {
			err = t.loadObjects(set{id})
		}
		if err != nil {
			return nil, err
		}
	}
	switch o = t.objects[id]; {
	case o == nil:
		o = c.newObject()
		t.objects[id] = o
	case o.name != c.Object:
		o.name = c.Object
		_, err = t.exec(`UPDATE objects SET name = ? WHERE id = ?`, o.name, id)
	}
	return o, err
}

// advanceObject numbers an event within its object, and returns the seq of the
// one before it.
func (t *tx) advanceObject(c *claim, ids rowIDs) (id, sequence, previous int64, err error) {
	if id = c.refs[byObject]; id == unknown {
		id = ids.object
		t.mark(c.keys[byObject], objectMark, id)
		t.objects[id] = c.newObject()
	}
	o, err := t.objectOf(c, id)
	if err != nil {
		return 0, 0, 0, err
	}
	overtaken := false
	if c.recovered {
		if overtaken, err = t.overtaken(c.Arrival, id, o.lastEvent); err != nil {
			return 0, 0, 0, err
		}
	}
	if overtaken && c.Rank > 1 {
		// Of two statuses of one rank the later stands, so this one is stale.
		c.Rank--
	}
	rank := int64(c.Rank)
	if c.Status != "" && !overtaken && (rank == 0 || rank >= o.rank && (c.Final || o.final == 0)) {
		o.status = c.Status
	}
	o.sequence, o.rank, o.final = o.sequence+1, max(o.rank, rank), max(o.final, asInt(c.Final))
	previous, o.lastEvent, o.changed = o.lastEvent, ids.event, true
	return id, o.sequence, previous, nil
}

const objectColumns = `id, source, kind text, name text, status text, sequence, rank, final, last_event, updated_at, created_at`

var (
	insertObject = newInserter(`INSERT OR FAIL INTO objects`, objectColumns, ``)
	updateObject = newInserter(`INSERT OR FAIL INTO objects`, objectColumns, `
		ON CONFLICT (id) DO UPDATE SET status = excluded.status, sequence = excluded.sequence, rank = excluded.rank,
			final = excluded.final, last_event = excluded.last_event, updated_at = excluded.updated_at`)
)

func (t *tx) saveObjects() {
	for _, id := range sortedIDs(t.objects) {
		o, in := t.objects[id], insertObject
		if o.stored {
			in = updateObject
		}
		if o.changed {
			t.insert(in, id, o.source, o.kind, o.name, o.status, o.sequence, o.rank, o.final, o.lastEvent, t.now, t.now)
		}
	}
	clear(t.objects)
}
