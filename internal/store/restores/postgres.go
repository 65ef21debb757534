package restores

import (
	"cmp"
	"context"

	"github.com/postern/postern/internal/store/db"
)

// Postgres returns the [Backend] for PostgreSQL. The migration of the table origin explains its signs.
func Postgres() Backend { return new(postgres) }

type postgres struct {
	// server is what the server with that start time has said.
	startedAt string
	server    server
}

// A server is what PostgreSQL says about its own recovery.
type server struct {
	// timeline is empty if the server does not tell it.
	timeline string
	// hasTarget is set if the server was told to stop its recovery early. A standby that takes over has no such setting.
	hasTarget bool
}

type origin struct {
	found, isLoaded     bool
	timeline, startedAt string
}

func readOrigin(q *db.Conn) (o origin) {
	o.found = q.Query(`
		SELECT written_by <> xmin::text::bigint OR table_oid <> tableoid::bigint, timeline, pg_postmaster_start_time()::text
		FROM postern.origin`).One(&o.isLoaded, &o.timeline, &o.startedAt)
	return o
}

func readServer(q *db.Conn) (s server) {
	q.Query(`
		SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8), EXISTS (SELECT 1 FROM pg_settings WHERE setting <> '' AND name IN (
			'recovery_target', 'recovery_target_time', 'recovery_target_xid', 'recovery_target_lsn', 'recovery_target_name'))`).
		One(&s.timeline, &s.hasTarget)
	return s
}

func (p *postgres) check(ctx context.Context, d *db.DB, _ int64) error {
	o, err := db.Read(ctx, d, readOrigin)
	if !o.found {
		return err // A dump may be half loaded.
	}
	if o.startedAt != p.startedAt {
		// Some servers that are compatible with PostgreSQL have no WAL files, so a failure is no fault.
		if p.server, err = db.Read(ctx, d, readServer); ctx.Err() != nil {
			return err
		}
		p.startedAt = o.startedAt
	}
	s := p.server
	if !o.isLoaded && cmp.Or(s.timeline, o.timeline) == o.timeline {
		return nil
	}
	return d.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		// Another node may have been faster.
		o := readOrigin(t.Conn)
		switch {
		case o.isLoaded:
			note(t, "Its tables were loaded from a dump.")
		case o.timeline != "" && s.timeline > o.timeline && s.hasTarget:
			note(t, "The server was recovered to a point in time.")
		}
		t.Exec(`UPDATE postern.origin SET written_by = txid_current() % 4294967296, table_oid = tableoid::bigint, timeline = $1`,
			cmp.Or(s.timeline, o.timeline))
	})
}
