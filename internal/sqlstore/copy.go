package sqlstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/model"
)

// Copy copies a whole exclusive store into an empty shared one, reporting after
// each commit. Run again, it goes on where it stopped, or starts afresh if a
// gateway has used the source since. No node can use an unfinished copy.
func Copy(ctx context.Context, from, to *Store, report func(model.CopyProgress)) (model.CopyProgress, error) {
	c := &copier{from: from, to: to}
	if err := c.run(ctx, report); err != nil {
		return c.progress, fmt.Errorf("copy: %w", err)
	}
	return c.progress, nil
}

type copier struct {
	from, to *Store
	tables   []*table
	// token is kept in both stores, and a gateway deletes the source's.
	token    string
	progress model.CopyProgress
}

// checkCopy is called before a gateway uses the store.
func (t *tx) checkCopy() error {
	if !t.shared {
		_, err := t.exec(`DELETE FROM copying`)
		return err
	}
	unfinished, err := t.number(`SELECT count(*) FROM copying WHERE finished = 0`)
	if unfinished > 0 {
		return model.Refusal(`this database holds a part of an inbox; run "postern copy" again to finish it`)
	}
	return err
}

func (c *copier) run(ctx context.Context, report func(model.CopyProgress)) (err error) {
	if err := c.from.fileAll(ctx); err != nil {
		return err
	}
	if c.token, err = write(ctx, c.from, alone, (*tx).copyToken); err != nil {
		return err
	}
	if c.tables, err = tablesOf(ctx, c.from); err != nil {
		return err
	}
	for _, table := range c.tables {
		if c.progress.Total += table.rows; table.name == "events" {
			c.progress.Events = table.rows
		}
	}
	finished, err := write(ctx, c.to, alone, c.begin)
	if err != nil || finished {
		c.progress.Copied, c.progress.Resumed = c.progress.Total, c.progress.Total
		return err
	}
	for _, table := range c.tables {
		if err := c.copyTable(ctx, table, report); err != nil {
			return fmt.Errorf("table %s: %w", table.name, err)
		}
	}
	return c.commit(ctx, func(t *tx) error {
		_, err := t.exec(`
			SELECT setval('postern.event_ids', max(seq)), setval('postern.object_ids', (SELECT max(id) FROM objects)),
				setval('postern.route_ids', greatest((SELECT max(id) FROM sources), (SELECT max(id) FROM destinations))),
				setval('postern.record_ids', greatest((SELECT max(id) FROM audit), (SELECT max(id) FROM rejections), (SELECT max(id) FROM alerts)))
			FROM events;
			UPDATE copying SET finished = 1`)
		return err
	})
}

func (t *tx) copyToken() (token string, err error) {
	found, err := t.row([]any{&token}, `SELECT token FROM copying`)
	if err == nil && !found {
		token = rand.Text()
		_, err = t.exec(`INSERT INTO copying (token) VALUES (?)`, token)
	}
	return token, err
}

func (c *copier) begin(t *tx) (finished bool, err error) {
	var token string
	begun, err := t.row([]any{&token, &finished}, `SELECT token, finished FROM copying`)
	if err != nil || token == c.token {
		return finished, err
	}
	names := []string{"postern.copying"}
	for _, table := range c.tables {
		// What an unfinished copy left is nobody's.
		if !begun || finished {
			used, err := t.number(`SELECT 1 FROM ` + table.name + ` LIMIT 1`)
			if used > 0 {
				err = model.Refusal("the database already holds an inbox, and two cannot be merged; copy into one that no gateway has been started on")
			}
			if err != nil {
				return false, err
			}
		}
		names = append(names, "postern."+table.name)
	}
	if _, err = t.exec(`TRUNCATE ` + strings.Join(names, ", ")); err == nil {
		_, err = t.exec(`INSERT INTO copying (token, finished) VALUES (?, 0)`, c.token)
	}
	return false, err
}

// commit writes to the target, unless it has become another copy's.
func (c *copier) commit(ctx context.Context, run func(*tx) error) error {
	return c.to.do(ctx, alone, &job{run: func(t *tx) error {
		ours, err := t.number(`SELECT 1 FROM copying WHERE token = ?`, c.token)
		if err != nil {
			return err
		}
		if ours == 0 {
			return errors.New("another copy into this database has begun")
		}
		return run(t)
	}})
}

func (c *copier) copyTable(ctx context.Context, table *table, report func(model.CopyProgress)) error {
	before, err := table.count(ctx, c.to)
	if err != nil {
		return err
	}
	c.progress.Table, c.progress.Copied, c.progress.Resumed = table.name, c.progress.Copied+before, c.progress.Resumed+before
	// Rows are copied in order, so the target itself says where to go on.
	for last, err := table.lastRow(ctx, c.to); ; {
		var values []any
		if err == nil {
			values, err = table.rowsAfter(ctx, c.from, last)
		}
		if err != nil {
			return err
		}
		if len(values) == 0 {
			break
		}
		err = c.commit(ctx, func(t *tx) error {
			t.insert(table.inserter, values...)
			return nil
		})
		if last = values[len(values)-len(table.columns):]; err == nil {
			c.progress.Copied += int64(len(values) / len(table.columns))
			report(c.progress)
		}
	}
	after, err := table.count(ctx, c.to)
	if err == nil && after != table.rows {
		err = fmt.Errorf("it has %d rows, and its copy has %d", table.rows, after)
	}
	return err
}
