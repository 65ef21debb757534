//go:build linux

package torture

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// This file has the faults that make a store forget commits, and what the manual tells an operator to do about them.

// lag stops a standby, and healing fails over to it while the nodes run. Keys are not rotated meanwhile, because nobody
// keeps traffic out after a failover. Deposits wait too: the ledger shares the server, and has no provider to ask.
func (d *dealer) lag() (failOver func()) {
	standby := d.postgres.Standby()
	d.do("the end of a rotation and the deposits", func() {
		d.rotating.Lock()
		d.depositing.Lock()
	})
	release := sync.OnceFunc(func() {
		d.rotating.Unlock()
		d.depositing.Unlock()
	})
	d.release = release
	end := d.record.begin(&d.record.losses)
	d.postgres.Lag(standby)
	return func() {
		defer release()
		d.awaitNodes()
		d.strand(d.crashPostgres)
		loss := end()
		d.postgres.FailOver(standby)
		d.makeGood(loss)
	}
}

// strand has the apps fail just before a store goes, so that it takes along events that nobody has got.
func (d *dealer) strand(stop func()) {
	defer d.app.fail(100)()
	before := d.acknowledged.Load()
	d.await("events to lose", func() bool { return d.acknowledged.Load() > before+50 })
	stop()
}

// A backup is a file on SQLite, and a dump on PostgreSQL.
type backup struct {
	file string
	dump []byte
}

func (w *world) saveBackup() backup {
	if w.postgres != nil {
		return backup{dump: w.postgres.Dump(w.inbox)}
	}
	b := backup{file: w.inbox + ".backup"}
	w.operate("backup", b.file)
	return b
}

func (w *world) loadBackup(b backup) {
	if w.postgres != nil {
		w.postgres.Restore(w.inbox, b.dump)
		return
	}
	for _, suffix := range []string{"-wal", "-shm"} {
		if err := os.Remove(w.inbox + suffix); !errors.Is(err, fs.ErrNotExist) {
			testenv.Check(w.t, err)
		}
	}
	testenv.Check(w.t, os.Rename(b.file, w.inbox))
}

// backUp saves a backup, and healing restores it by the steps of docs/restore.md. A key is rotated in between.
func (d *dealer) backUp() (restore func()) {
	end := d.record.begin(&d.record.losses)
	b := d.saveBackup()
	// This stored key will be retired after the backup, so the audit log will cover the lost period.
	stored := d.newestKey.Load()
	stored += stored % 2
	return func() {
		ctx, log := d.t.Context(), filepath.Join(d.gateways[0].dir, "audit.jsonl")
		d.await("a rotation", func() bool { return d.deadKey.Load() >= stored })
		d.do("the end of a rotation", d.rotating.Lock)
		defer d.rotating.Unlock()
		testenv.Check(d.t, os.WriteFile(log, d.operate("audit", "list", "--json"), 0o600))
		var starts []func()
		d.strand(func() {
			for _, n := range d.gateways {
				starts = append(starts, n.end(syscall.SIGTERM))
			}
			for _, n := range d.gateways {
				<-n.exited
			}
		})
		loss, letIn := end(), sync.OnceFunc(d.traffic.shut())
		defer letIn()
		d.loadBackup(b)
		for _, start := range starts {
			start()
		}
		d.operate("audit", "repeat", log, "--yes")
		// Adding the newest key also waits until every node has the retirements.
		s := d.newSender(d.random.Uint64(), 0)
		d.do("the newest key", func() { s.change(ctx, d.newestKey.Load(), http.StatusOK, func(*settings) {}, "add") })
		d.awaitRefusal(d.deadKey.Load())
		letIn()
		d.makeGood(loss)
		d.operate("audit", "repeat", log, "--yes")
	}
}

// awaitRefusal gives the nodes the time to read a retirement. It runs no command, so "audit repeat" must have made it.
func (d *dealer) awaitRefusal(key int64) {
	for _, n := range d.gateways {
		testenv.Eventually(d.t, "the refusal of a retired key", func() bool {
			return d.post(d.t.Context(), n, callback(key, time.Now(), d.sign(event{}, "a probe"))).Status == http.StatusUnauthorized
		})
	}
}

// makeGood has the raw events of a loss resent. The shop's provider resends nothing, so its payments need a sync.
func (d *dealer) makeGood(loss period) {
	var events []event
	since := loss.from
	d.record.note(func() {
		for e, s := range d.record.sent {
			if (periods{loss}).touch(s.began, s.acknowledged) {
				events = append(events, e)
			}
		}
		// A list goes by the time of creation. An operator knows how long an order can be active.
		if i := slices.IndexFunc(d.record.orders, func(o *order) bool { return o.changed.After(loss.from.Add(-2 * pastLeases)) }); i >= 0 {
			since = d.record.orders[i].created
		}
	})
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(a.payment-b.payment, a.step-b.step) })
	d.do("the resent events", func() {
		var all sync.WaitGroup
		for worker := range senders {
			all.Go(func() {
				s := d.newSender(*seed, uint64(worker))
				for _, e := range events {
					if e.payment%senders == worker {
						s.resend(d.t.Context(), e)
					}
				}
			})
		}
		all.Wait()
	})
	d.sync(since, "--restate")
}
