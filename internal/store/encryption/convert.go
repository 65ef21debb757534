package encryption

import (
	"context"
	"errors"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// A task is one row of the table conversion. The migration explains it.
type task struct {
	name                  string
	first, position, last int64
}

func (k task) isDone() bool { return k.position >= k.last }

// wipeTask follows those of the tables. It removes the plain text that the converted rows have left behind.
const wipeTask = "wipe"

func readProgress(q *db.Conn) []task {
	var k task
	return db.All(q.Query(`SELECT name, first_key, done_key, last_key FROM {conversion} ORDER BY name`),
		&k, &k.name, &k.first, &k.position, &k.last)
}

func (k task) insert(t *db.Tx) {
	t.Insert("conversion").Text("name", k.name).Int("first_key", k.first).Int("done_key", k.position).Int("last_key", k.last)
}

// forgetConversion runs when a node may write plain text.
func forgetConversion(t *db.Tx) { t.Exec(`DELETE FROM {conversion}`) }

func skipConversionOfNewStore(t *db.Tx) {
	if !t.Query(`SELECT 1 FROM {sources} LIMIT 1`).Exists() && len(readProgress(t.Conn)) == 0 {
		task{name: wipeTask}.insert(t)
	}
}

// plan lists the rows that may hold plain text. Its exclusive lock has waited for any that were still being written.
func plan(t *db.Tx) {
	if len(readProgress(t.Conn)) > 0 {
		return
	}
	for _, table := range tables {
		first := t.Query(`SELECT coalesce(min(` + table.keys[0] + `), 1) - 1 FROM {` + table.name() + `}`).Int()
		last := t.Query(`SELECT coalesce(max(` + table.keys[0] + `), 0) FROM {` + table.name() + `}`).Int()
		task{table.name(), first, first, last}.insert(t)
	}
	// A form that is sent again is still not carried out again.
	t.Exec(`UPDATE {submissions} SET result = ''`)
	task{name: wipeTask, last: 1}.insert(t)
}

// Progress says how much of the store is encrypted.
func (s *Store) Progress(ctx context.Context) (model.Conversion, error) {
	tasks, err := db.Read(ctx, s.db, readProgress)
	var done, all int64
	for _, k := range tasks {
		done, all = done+k.position-k.first, all+k.last-k.first
	}
	switch {
	case len(tasks) == 0:
		return model.Conversion{}, db.Wrap("read the progress of encryption", err)
	case done == all:
		return model.Conversion{Done: true, Percent: 100}, nil
	}
	return model.Conversion{Percent: int(done * 100 / all)}, nil
}

// ConvertSome takes one short step towards a store that holds no plain text, and reports whether that was the last.
// Call it only while all running nodes encrypt. Once all rows are encrypted, it calls wipe.
func (s *Store) ConvertSome(ctx context.Context, wipe func(context.Context) error) (done bool, err error) {
	tasks, err := db.Read(ctx, s.db, readProgress)
	next := slices.IndexFunc(tasks, func(k task) bool { return !k.isDone() && k.name != wipeTask })
	last := slices.IndexFunc(tasks, func(k task) bool { return !k.isDone() })
	switch {
	case err != nil:
	case len(tasks) == 0:
		err = s.whileEncrypting(ctx, plan)
	case next >= 0:
		err = s.convertNext(ctx, tasks[next])
	case last >= 0:
		if err = wipe(ctx); err == nil {
			err = s.whileEncrypting(ctx, func(t *db.Tx) { tasks[last].advance(t, 1) })
		}
	default:
		return true, nil
	}
	return false, db.Wrap("encrypt the stored payloads", err)
}

// whileEncrypting runs work under the exclusive lock, so that no row can change between reading and writing it.
func (s *Store) whileEncrypting(ctx context.Context, work func(*db.Tx)) error {
	return s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		if s.Writing() == nil {
			t.Refuse("encrypt_payloads has been turned off")
			return
		}
		work(t)
	})
}

// advance does nothing if the conversion has started again meanwhile.
func (k task) advance(t *db.Tx, position int64) {
	t.Exec(`UPDATE {conversion} SET done_key = $1 WHERE name = $2 AND done_key = $3`, position, k.name, k.position)
}

// convertNext encrypts the next rows of a table. It leaves out a row that the database cannot read.
func (s *Store) convertNext(ctx context.Context, k task) error {
	i := slices.IndexFunc(tables, func(t table) bool { return t.name() == k.name })
	if i < 0 {
		return errors.New("the list of tables is damaged; turn encrypt_payloads off and on again")
	}
	convert := func(until int64) error {
		return s.whileEncrypting(ctx, func(t *db.Tx) { k.advance(t, tables[i].convert(t, k.position, until)) })
	}
	err := convert(k.last)
	if s.db.IsDamage(err) {
		err = convert(k.position + 1)
	}
	if s.db.IsDamage(err) {
		err = s.whileEncrypting(ctx, func(t *db.Tx) { k.advance(t, k.position+1) })
	}
	return err
}
