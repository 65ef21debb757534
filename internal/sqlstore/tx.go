package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// A tx is one transaction, which several jobs may share.
type tx struct {
	*session
	// One of these is nil.
	server  Server
	disk    Disk
	cluster *cluster
	// now is the store's clock, in Unix milliseconds.
	now int64
	// This process takes its registration to be at generation. The store has it at storedGeneration.
	process, generation, storedGeneration int64

	// These are read once.
	sources   map[string]*source
	forgotten map[string]int64
	lastIDs   rowIDs
	foreseen  foresight
	anyDamage *bool
	// room is how many more bytes may be stored.
	room *int64

	// These wait for writeBack and noteUse.
	objects   map[int64]*object
	following []queueRow
	firstUsed set

	// marks are this transaction's own, and toFile asks it to file that many older ones.
	marks  map[digest]mark
	recent *recentMarks
	// reserved holds the digests that were found marked for older nodes.
	reserved map[digest]bool
	toFile   int
	// replayed is set if an answer rests on what an earlier commit wrote.
	replayed bool
	// queued lists the destinations to wake after the commit.
	queued map[model.DestinationID]bool
}

// commit runs jobs in one transaction. It returns the index of the job that
// failed, or -1 if none did.
func (s *Store) commit(ctx context.Context, on *session, mode access, jobs []*job) (culprit int, err error) {
	if on.ctx = ctx; on.shared {
		var cancel context.CancelFunc
		on.ctx, cancel = context.WithTimeout(ctx, sharedTimeout)
		defer cancel()
		defer on.release()
	}
	for {
		t := &tx{
			session: on, server: s.cluster.server, disk: s.db.Disk, cluster: s.cluster, recent: &s.recent,
			sources: map[string]*source{}, forgotten: map[string]int64{},
			objects: make(map[int64]*object, len(jobs)), marks: make(map[digest]mark, digestsOfClaim*len(jobs)), queued: map[model.DestinationID]bool{},
			process: s.registry.process, generation: s.registry.generation.Load(),
		}
		if culprit, err = t.run(mode, jobs); err == nil {
			s.announce(t.queued)
			// A commit to a file that has been deleted is lost at the next start.
			return -1, s.checkFiles()
		}
		// Each race lost is a digest that the next try will find.
		if on.abandon(isFault(err)); !errors.Is(err, errLostRace) {
			return culprit, err
		}
	}
}

// checkFiles returns an error if an exclusive database's files are no longer in place.
func (s *Store) checkFiles() error {
	if s.db.Disk == nil {
		return nil
	}
	return s.db.Disk.Check()
}

// isFault tells the database's failures from its answers.
func isFault(err error) bool {
	_, refused := errors.AsType[model.Refusal](err)
	return err != nil && !refused && !errors.Is(err, model.ErrNotFound) && !errors.Is(err, errLostRace) && !errors.Is(err, errRegistrationLost)
}

func (t *tx) run(mode access, jobs []*job) (culprit int, err error) {
	if err := t.begin(mode); err != nil {
		return -1, fmt.Errorf("begin: %w", err)
	}
	if t.registrationLost() {
		if i := slices.IndexFunc(jobs, func(j *job) bool { return !j.registers }); i >= 0 {
			return i, errRegistrationLost
		}
	}
	if culprit, err := t.foresee(jobs); err != nil {
		return culprit, err
	}
	for i, j := range jobs {
		if j.needs == nil {
			// Only jobs that state their needs know of what is not yet written.
			if err := errors.Join(t.writeBack(), t.noteUse()); err != nil {
				return -1, err
			}
		}
		if err := j.run(t); err != nil {
			return i, err
		}
	}
	return -1, t.end()
}

func (t *tx) begin(mode access) error {
	if err := t.connect(); err != nil {
		return err
	}
	if t.shared {
		return t.beginShared(mode)
	}
	if err := t.disk.Check(); err != nil {
		return err
	}
	if _, err := t.send(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	t.now = time.Now().UnixMilli()
	// Another program may have restored a backup into the open file.
	var journalEnd int64
	if _, err := t.row([]any{&t.storedGeneration, &journalEnd}, `
		SELECT coalesce((SELECT generation FROM registrations WHERE process = ?), 0), coalesce((SELECT max(seq) FROM journal), 0)`,
		t.process); err != nil {
		return err
	}
	if journalEnd < t.recent.last || t.recent.checked && journalEnd > t.recent.last {
		t.recent.forget()
		t.cluster.forget()
	}
	return t.recent.catchUp(t)
}

func (t *tx) end() (err error) {
	if err := t.writeBack(); err != nil {
		return err
	}
	committed := func() {}
	if t.shared {
		err = t.claimDigests()
	} else {
		committed, err = t.recent.prepare(t)
	}
	if err == nil {
		err = t.noteUse()
	}
	if err != nil {
		return err
	}
	if err := t.sendCommit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	committed()
	return nil
}

func (t *tx) sendCommit() error {
	if err := t.flush(); err != nil {
		return err
	}
	if t.shared {
		// A commit that gave up waiting for its standby can be read all the same.
		return t.server.Commit(t.ctx, t.conn, t.replayed)
	}
	_, err := t.send(`COMMIT`)
	return err
}

// writeBack does at once what many arrivals would each have done.
func (t *tx) writeBack() error {
	t.saveObjects()
	return t.placeFollowing()
}

// noteUse records which sources have had their first event.
func (t *tx) noteUse() error {
	if len(t.firstUsed) == 0 {
		return nil
	}
	_, err := t.send(`
		UPDATE sources SET used = 1 WHERE id IN (SELECT id FROM sources WHERE id`+inSet+` ORDER BY id /*shared: FOR UPDATE */)`, t.firstUsed)
	t.firstUsed = nil
	return err
}

// rowsOf is collect inside a transaction.
func rowsOf[T any](t *tx, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	return collect(t.ctx, t, scan, query, args...)
}

// row runs a query for at most one row and scans it.
func (t *tx) row(into []any, query string, args ...any) (found bool, err error) {
	return one(t.ctx, t, into, query, args...)
}

// number runs a query for one integer, and returns 0 if there is no row.
func (t *tx) number(query string, args ...any) (n int64, err error) {
	_, err = t.row([]any{&n}, query, args...)
	return n, err
}

// probe writes random bytes, since a database may skip rewriting equal ones.
func (t *tx) probe(size int) error {
	fill := make([]byte, size)
	_, _ = rand.Read(fill) // It never fails.
	_, err := t.exec(`INSERT INTO probe (id, fill) VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET fill = excluded.fill`, fill)
	return err
}
