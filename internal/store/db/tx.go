package db

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/postern/postern/internal/model"
)

// A Tx is one transaction, which several jobs may share.
type Tx struct {
	*Conn
	// Now is the store's time at the start, in Unix milliseconds.
	Now int64

	engineTx Transaction
	// generation is that of this process's last registration, and storedGeneration is what the store has.
	generation, storedGeneration int64
	// pending holds the rows that wait to be inserted.
	pending []*Rows
	// space is how many more bytes may be stored. It is nil until that is asked.
	space   *int64
	barrier bool

	beforeCommit, lastBeforeCommit, afterCommit []func()
}

// commit runs jobs in one transaction. If it fails, culprit is the index of the job to blame, or [NoCulprit].
func (d *DB) commit(ctx context.Context, options BeginOptions, jobs []*job) (culprit int, err error) {
	if d.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.Timeout)
		defer cancel()
	}
	options.Process = d.process
	for {
		t, err := d.begin(ctx, options)
		if err != nil {
			return NoCulprit, Wrap("begin", err)
		}
		culprit = t.run(jobs)
		if !t.Failed() {
			for _, hook := range t.afterCommit {
				hook()
			}
			// A commit to a file that has been deleted is lost at the next start.
			return NoCulprit, d.CheckFiles()
		}
		t.engineTx.Rollback(ctx, isFault(t.err))
		// After a conflict, the next try finds the other node's row.
		if !errors.Is(t.err, ErrConflict) {
			return culprit, t.err
		}
	}
}

func (d *DB) begin(ctx context.Context, options BeginOptions) (*Tx, error) {
	generation := d.generation.Load()
	engineTx, err := d.engine.Begin(ctx, options)
	if err != nil {
		return nil, err
	}
	t := &Tx{Conn: d.connOn(ctx, engineTx), engineTx: engineTx, generation: generation}
	t.Now, t.storedGeneration = engineTx.Start()
	t.flush = t.insertPending
	return t, nil
}

// run runs the jobs and commits, unless one of them fails.
func (t *Tx) run(jobs []*job) (culprit int) {
	culprit = NoCulprit
	defer func() {
		// The writer's goroutine serves every request, so a bug in one job must not end the process.
		if cause := recover(); cause != nil {
			t.Fail(fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack()))
		}
	}()
	t.db.onBegin(t)
	if t.Failed() {
		return NoCulprit
	}
	if i := slices.IndexFunc(jobs, func(j *job) bool { return !j.registers }); i >= 0 && t.RegistrationLost() {
		t.Fail(ErrRegistrationLost)
		return i
	}
	for done := 0; done < len(jobs); {
		culprit = done // In case of a panic.
		count, failed := jobs[done].task.run(t, jobs[done:])
		switch {
		case t.Failed() && failed == NoCulprit:
			return NoCulprit
		case t.Failed():
			return done + failed
		}
		done += count
	}
	culprit = NoCulprit
	for _, hook := range slices.Concat(t.beforeCommit, t.lastBeforeCommit) {
		hook()
	}
	if last := t.takePending(); !t.Failed() {
		t.Fail(Wrap("commit", t.engineTx.Commit(t.ctx, last, t.barrier)))
	}
	return NoCulprit
}

// isFault reports whether an error is a failure of the database, and not its answer to a request.
func isFault(err error) bool {
	_, refused := errors.AsType[model.Refusal](err)
	expected := errors.Is(err, model.ErrNotFound) || errors.Is(err, ErrConflict) || errors.Is(err, ErrRegistrationLost)
	return err != nil && !refused && !expected
}

// BeforeCommit makes hook run in the transaction, after all of its jobs.
func (t *Tx) BeforeCommit(hook func()) { t.beforeCommit = append(t.beforeCommit, hook) }

// LastBeforeCommit makes hook run in the transaction, after the hooks of BeforeCommit.
func (t *Tx) LastBeforeCommit(hook func()) { t.lastBeforeCommit = append(t.lastBeforeCommit, hook) }

// AfterCommit makes hook run once the transaction has committed. It must not block.
func (t *Tx) AfterCommit(hook func()) { t.afterCommit = append(t.afterCommit, hook) }

// ConfirmReads makes the commit wait until all that the transaction has read is durable. An answer that rests on an
// earlier commit needs this, because a commit can be read while it still waits for a standby.
func (t *Tx) ConfirmReads() { t.barrier = true }

// LockRows locks a table's rows by their key, in order. It does nothing where there is only one writer.
func (t *Tx) LockRows(table, key string, ids []int64) {
	if clause := t.Locking("FOR UPDATE"); clause != "" && len(ids) > 0 {
		t.Exec(`SELECT 1 FROM {`+table+`} WHERE `+key+t.In("$1")+` ORDER BY `+key+clause, ids)
	}
}

// Overwrite is Exec for rows that hold a payload. SQLite would otherwise leave the old bytes in the pages that it
// frees. Copies that it left behind when it moved a row are removed only by [DB.Wipe].
func (t *Tx) Overwrite(statement string, args ...any) int64 {
	t.Fail(t.engineTx.SecureDelete(t.ctx, true))
	changed := t.Exec(statement, args...)
	t.Fail(t.engineTx.SecureDelete(t.ctx, false))
	return changed
}

// rowOverhead is about how many bytes an event takes beside its body.
const rowOverhead = 1 << 10

// TakeSpace fails if the disk is nearly full. Call it before storing anything that a sender has sent. Without it,
// senders could fill the disk so far that nothing could be deleted any more.
func (t *Tx) TakeSpace(bodyBytes int) {
	if t.space == nil {
		space, err := t.engineTx.FreeSpace()
		t.Fail(err)
		t.space = &space
	}
	*t.space -= int64(bodyBytes) + rowOverhead
	if *t.space < 0 {
		t.Fail(errors.New("the disk is nearly full, and what is left is kept for delivering and pruning; " +
			"free some space, or shorten retention"))
	}
}
