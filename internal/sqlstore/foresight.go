package sqlstore

import "database/sql"

// A foresight is what a batch will need, read in a few queries.
type foresight struct {
	claims []*claim

	// The rest is for a shared database. Of the nonces, taken holds those that
	// are, and claimed our new ones.
	nonces  [][]byte
	taken   map[digest]bool
	claimed map[digest][]any
	ids     []rowIDs
}

func (t *tx) foresee(jobs []*job) (culprit int, err error) {
	for i, j := range jobs {
		if j.needs == nil {
			break
		}
		if err := j.needs(t); err != nil {
			return i, err
		}
	}
	if !t.shared {
		return -1, t.lookUp(t.foreseen.claims)
	}
	if err := t.foreseeArrivals(); err != nil {
		return -1, err
	}
	return -1, t.foreseeNonces()
}

func (t *tx) foreseeNonces() error {
	f := &t.foreseen
	if len(f.nonces) == 0 {
		return nil
	}
	f.taken, f.claimed = map[digest]bool{}, map[digest][]any{}
	_, err := rowsOf(t, func(rows *sql.Rows) (key sql.RawBytes, err error) {
		if err = rows.Scan(&key); err == nil {
			f.taken[digest(key)] = true
		}
		return nil, err
	}, `SELECT digest FROM nonces WHERE digest = ANY (?)`, f.nonces)
	return err
}

// lookUpArrivals also draws ids for those of which nothing is known.
func (t *tx) lookUpArrivals() error {
	f := &t.foreseen
	var columns [digestsOfClaim][][]byte
	for _, c := range f.claims {
		for i := range columns {
			columns[i] = append(columns[i], c.keys[i][:])
		}
	}
	_, err := rowsOf(t, func(rows *sql.Rows) (n int, err error) {
		var refs [digestsOfClaim]int64
		var ids rowIDs
		if err := rows.Scan(&n, &refs[0], &refs[1], &refs[2], &ids.event, &ids.object); err != nil {
			return 0, err
		}
		if f.claims[n-1].refs = refs; ids.event != 0 {
			f.ids = append(f.ids, ids)
		}
		return n, nil
	}, `
		SELECT n, a, b, c, CASE WHEN greatest(a, b, c) < 0 THEN nextval('postern.event_ids') ELSE 0 END,
			CASE WHEN greatest(a, b, c) < 0 THEN nextval('postern.object_ids') ELSE 0 END
		FROM (SELECT n, coalesce((SELECT ref FROM marks WHERE digest = k.a), -1) AS a,
				coalesce((SELECT ref FROM marks WHERE digest = k.b), -1) AS b,
				coalesce((SELECT ref FROM marks WHERE digest = k.c), -1) AS c
			FROM unnest(?::bytea[], ?::bytea[], ?::bytea[]) WITH ORDINALITY k (a, b, c, n) OFFSET 0) refs`,
		columns[0], columns[1], columns[2])
	return err
}

func (t *tx) foreseeArrivals() (err error) {
	f := &t.foreseen
	if len(f.claims) == 0 {
		return nil
	}
	if err := t.lookUpArrivals(); err != nil {
		return err
	}
	var objects, duplicated set
	fresh := 0
	for _, c := range f.claims {
		c.refs[byIdentity] = t.believe(c.keys[byIdentity], c.refs[byIdentity])
		switch {
		case c.refs[byFingerprint] != unknown:
		case c.refs[byIdentity] != unknown:
			duplicated = append(duplicated, c.refs[byIdentity])
		default:
			if fresh++; c.refs[byObject] != unknown {
				objects = append(objects, c.refs[byObject])
			}
		}
	}
	if err := t.loadObjects(objects); err != nil {
		return err
	}
	if len(duplicated) > 0 {
		if _, err := t.exec(`SELECT 1 FROM events WHERE seq`+inSet+` ORDER BY seq FOR UPDATE`, duplicated); err != nil {
			return err
		}
	}
	if len(objects) > 0 {
		// Drawn again under the objects' locks, so that seq rises with each one's sequence.
		f.ids, err = t.drawIDs(fresh)
	}
	return err
}

func (t *tx) drawIDs(n int) ([]rowIDs, error) {
	return rowsOf(t, func(rows *sql.Rows) (ids rowIDs, err error) {
		err = rows.Scan(&ids.event, &ids.object)
		return ids, err
	}, `SELECT nextval('postern.event_ids'), nextval('postern.object_ids') FROM generate_series(1, ?::bigint)`, n)
}
