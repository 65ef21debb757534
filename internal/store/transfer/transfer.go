// Package transfer copies a whole SQLite store into PostgreSQL.
//
// Both stores keep the copy's token in their table copying. A gateway that uses the SQLite store deletes its token, so
// the next copy knows that it must start again.
package transfer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// ForgetCopy must run before a gateway uses a SQLite store.
func ForgetCopy(t *db.Tx) { t.Exec(`DELETE FROM postern_copying`) }

// RefuseUnfinished must run before a gateway uses a PostgreSQL store.
func RefuseUnfinished(t *db.Tx) {
	if t.Query(`SELECT 1 FROM postern.copying WHERE finished = 0`).Exists() {
		t.Refuse(`this database holds a part of an inbox; run "postern copy" again to finish it`)
	}
}

type copier struct {
	from, to *db.DB
	report   func(model.CopyProgress)
	token    string
	tables   []*table
	progress model.CopyProgress
}

// Copy copies a SQLite database, whose dedupe keys must have been flushed, into an empty PostgreSQL database. It calls
// report after each commit. If it is run again, it continues where it stopped.
func Copy(ctx context.Context, from, to *db.DB, report func(model.CopyProgress)) (model.CopyProgress, error) {
	c := &copier{from: from, to: to, report: report}
	err := c.run(ctx)
	return c.progress, err
}

func (c *copier) run(ctx context.Context) (err error) {
	if c.token, err = db.Write(ctx, c.from, db.ExclusiveLock, sourceToken); err != nil {
		return err
	}
	if c.tables, err = db.Read(ctx, c.from, readTables); err != nil {
		return err
	}
	for _, table := range c.tables {
		c.progress.Total += table.rows
		if table.name == "events" {
			c.progress.Events = table.rows
		}
	}
	finished, err := db.Write(ctx, c.to, db.ExclusiveLock, c.prepareTarget)
	if err != nil || finished {
		c.progress.Copied, c.progress.Resumed = c.progress.Total, c.progress.Total
		return err
	}
	for _, table := range c.tables {
		if err := c.copyTable(ctx, table); err != nil {
			return fmt.Errorf("table %s: %w", table.name, err)
		}
	}
	return c.commit(ctx, func(t *db.Tx) {
		t.Exec(`SELECT setval('postern.event_ids', (SELECT max(seq) FROM postern.events)),
			setval('postern.object_ids', (SELECT max(id) FROM postern.objects)),
			setval('postern.route_ids',
				greatest((SELECT max(id) FROM postern.sources), (SELECT max(id) FROM postern.destinations))),
			setval('postern.record_ids', greatest((SELECT max(id) FROM postern.audit),
				(SELECT max(id) FROM postern.rejections), (SELECT max(id) FROM postern.alerts)))`)
		t.Exec(`UPDATE postern.copying SET finished = 1`)
	})
}

func sourceToken(t *db.Tx) (token string) {
	if !t.Query(`SELECT token FROM postern_copying`).One(&token) {
		token = rand.Text()
		t.Insert("copying").Text("token", token)
	}
	return token
}

// prepareTarget empties the target, unless it holds this same copy. It reports whether that copy is finished.
func (c *copier) prepareTarget(t *db.Tx) (finished bool) {
	var token string
	begun := t.Query(`SELECT token, finished FROM postern.copying`).One(&token, &finished)
	if token == c.token {
		return finished
	}
	// No gateway can have used the rows of an unfinished copy, so they may be deleted.
	unfinished := begun && !finished
	names := []string{"postern.copying"}
	for _, table := range c.tables {
		if !unfinished && t.Query(`SELECT 1 FROM postern.`+table.name+` LIMIT 1`).Exists() {
			t.Refuse("the database already holds an inbox, and two cannot be merged; " +
				"copy into one that no gateway has been started on")
		}
		names = append(names, "postern."+table.name)
	}
	t.Exec(`TRUNCATE ` + strings.Join(names, ", "))
	t.Insert("copying").Text("token", c.token).Int("finished", 0)
	return false
}

// commit writes to the target, unless another copy has taken it over.
func (c *copier) commit(ctx context.Context, work func(*db.Tx)) error {
	return c.to.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		if !t.Query(`SELECT 1 FROM postern.copying WHERE token = $1`, c.token).Exists() {
			t.Fail(errors.New("another copy into this database has begun"))
		}
		work(t)
	})
}

func (c *copier) copyTable(ctx context.Context, table *table) error {
	before, err := db.Read(ctx, c.to, table.count)
	if err != nil {
		return err
	}
	c.progress.Table = table.name
	c.progress.Copied += before
	c.progress.Resumed += before
	// Rows are copied in order, so the target's last row says where to continue.
	rows, err := db.Read(ctx, c.to, table.lastRow)
	for err == nil {
		rows, err = db.Read(ctx, c.from, func(q *db.Conn) []row { return table.rowsAfter(q, rows) })
		if len(rows) == 0 {
			break
		}
		if err := c.commit(ctx, func(t *db.Tx) { table.insert(t, rows) }); err != nil {
			return err
		}
		c.progress.Copied += int64(len(rows))
		c.report(c.progress)
	}
	if err != nil {
		return err
	}
	after, err := db.Read(ctx, c.to, table.count)
	if err == nil && after != table.rows {
		return fmt.Errorf("it has %d rows, and its copy has %d", table.rows, after)
	}
	return err
}
