package db

import (
	"context"
	"math"
)

// A job is one caller's part of a commit.
type job struct {
	task task
	lock Lock
	// registers is set for the job that runs even if the registration is lost.
	registers bool
	done      chan error
}

// A task is the work of a job.
type task interface {
	// order sorts the jobs of a commit, so that those of one group are next to each other.
	order() int
	// run does the work of the first job, and of those after it that belong to its group. It returns how many that was.
	// If it fails the transaction, it also returns the index of the job to blame.
	run(t *Tx, jobs []*job) (count, culprit int)
}

// NoCulprit says that a failure is not the fault of one job, so that all jobs of the commit fail.
const NoCulprit = -1

// single is a task that belongs to no group.
type single func(*Tx)

const singleOrder = math.MaxInt

func (single) order() int { return singleOrder }

func (work single) run(t *Tx, _ []*job) (count, culprit int) {
	work(t)
	t.flush() // If its rows cannot be inserted, this job is to blame.
	return 1, 0
}

// A Group handles all waiting items of one kind in one call, so that they can share their queries as well as their
// commit. Its transactions take the shared lock.
type Group[T any] struct {
	db       *DB
	position int
	handle   func(t *Tx, items []T) (culprit int)
}

// NewGroup returns a group. In a commit, groups run in the order in which they were made.
//
// If handle fails the transaction, it returns the index of the item to blame, or [NoCulprit]. That item is then tried
// in a transaction of its own, and so are the others. So handle must set an item's results again each time.
func NewGroup[T any](d *DB, handle func(t *Tx, items []T) (culprit int)) *Group[T] {
	d.writer.groups++
	return &Group[T]{db: d, position: d.writer.groups, handle: handle}
}

// Do returns nil once the item's writes are on disk. After an error the item may still be in use, so do not read it.
func (g *Group[T]) Do(ctx context.Context, item T) error {
	return g.db.submit(ctx, &job{task: &member[T]{g, item}})
}

// A member is the task of one item of a group.
type member[T any] struct {
	group *Group[T]
	item  T
}

func (m *member[T]) order() int { return m.group.position }

func (m *member[T]) run(t *Tx, jobs []*job) (count, culprit int) {
	items := make([]T, 0, len(jobs))
	for _, j := range jobs {
		other, ok := j.task.(*member[T])
		if !ok || other.group != m.group {
			break
		}
		items = append(items, other.item)
	}
	culprit = m.group.handle(t, items)
	if len(items) < len(jobs) {
		t.flush() // Otherwise the next job would be blamed for these rows.
	}
	return len(items), culprit
}
