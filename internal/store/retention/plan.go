package retention

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
)

// This file finds all that an erasure takes along. It only reads, so arrivals do not wait for it.

// A digest is the SHA-256 of a body.
type digest [sha256.Size]byte

// An event is what an erasure needs to know about one.
type event struct {
	seq, source, object int64
	identity, body      []byte
	id, sourceName      string
	eventID             string
	erased, isMessage   bool
	variants            int
	// obstacle says why the event cannot be erased yet, or is empty.
	obstacle string
	isCopy   bool
}

// A variant is a copy that is listed under an event which is not erased.
type variant struct {
	event, number int64
	body          []byte
}

// A plan is all that one erasure changes.
type plan struct {
	model.ErasureRequest
	index  dedupe.Index
	events map[int64]*event
	// bodies has the digests of the events and their variants.
	bodies   map[digest]bool
	variants []variant
	// payments and objects are rows of those tables. names has their ids at the provider, by the source's name.
	payments, objects []int64
	names             map[string][]string
	// messages keep their payloads, which hold only what the payment's record holds. Their attempts may quote more.
	messages   []int64
	rejections []int64
	result     model.Erasure
}

func (s *Store) plan(ctx context.Context, r model.ErasureRequest) (*plan, error) {
	p := &plan{
		ErasureRequest: r, index: s.index, events: map[int64]*event{}, bodies: map[digest]bool{}, names: map[string][]string{},
	}
	_, err := db.Read(ctx, s.db, func(q *db.Conn) bool {
		p.addNamed(q)
		p.addCopies(q)
		return true
	})
	if err == nil {
		err = p.addRejections(ctx, s.rejections)
	}
	if err == nil {
		p.result, err = db.Read(ctx, s.db, p.count)
	}
	return p, err
}

func (p *plan) addNamed(q *db.Conn) {
	if p.Payment != nil || p.Order != nil {
		p.addPayments(q)
		return
	}
	for _, named := range p.Events {
		for _, e := range readEvents(q, []int64{named.Cursor}) {
			if e.id == named.ID {
				p.events[e.seq] = e
				p.messages = append(p.messages, messagesAfter(q, e)...)
			}
		}
	}
}

// readEvents returns the events in some rows, in order.
func readEvents(q *db.Conn, rows []int64) (events []*event) {
	for part := range slices.Chunk(rows, db.SweepRows) {
		var e event
		var incomplete, pending, hasSuspect, unread bool
		for range q.Query(`
			SELECT e.seq, e.source, coalesce(e.object, 0), e.digest, e.body_digest, e.event_id, e.erased_at <> 0,
				e.is_message = 1, coalesce((SELECT name FROM {sources} WHERE id = e.source), ''),
				(SELECT count(*) FROM {variants} WHERE event = e.seq), `+record.IsIncomplete+`,
				EXISTS (SELECT 1 FROM `+record.Deliveries+` WHERE d.source = e.source AND q.event IS NOT NULL),
				`+record.HasSuspect(q)+`, `+awaitsReading()+` FROM {events} e WHERE e.seq`+q.In("$1")+` ORDER BY e.seq`, part).
			Each(&e.seq, &e.source, &e.object, &e.identity, &e.body, &e.eventID, &e.erased, &e.isMessage, &e.sourceName,
				&e.variants, &incomplete, &pending, &hasSuspect, &unread) {
			e.id, e.obstacle = dedupe.FormatID(e.identity), ""
			switch {
			case hasSuspect:
				e.obstacle = suspectObstacle(e.id)
			case e.erased:
			case unread:
				e.obstacle = "it has not been read into its payment yet; try again in a moment"
			case pending:
				e.obstacle = "it has a pending delivery, which needs the payload; " + orDiscard + e.id + " --pending"
			case incomplete:
				e.obstacle = "it has a dead letter, which needs the payload; " + orDiscard + e.id
			}
			events = append(events, new(e))
		}
	}
	return events
}

const orDiscard = "deliver or discard it first. To discard it, run: postern events discard "

func suspectObstacle(id string) string {
	return "it has a suspect duplicate, which may be another event; " + orDiscard + id + " --suspects"
}

// scanEvents calls visit for each event that meets a condition, whose arguments start at $3. No index has an event's
// object or its body's digest, because every arrival would pay for it.
func scanEvents(q *db.Conn, condition string, args []any, visit func(seq int64, body []byte)) {
	var low, high, seq int64
	var body []byte
	q.Query(`SELECT coalesce((SELECT min(seq) FROM {events}), 1), coalesce((SELECT max(seq) FROM {events}), 0)`).One(&low, &high)
	for ; low <= high && !q.Failed(); low += db.ScanRows {
		for range q.Query(`SELECT seq, body_digest FROM {events} WHERE seq >= $1 AND seq < $2 AND is_message = 0 AND `+condition,
			append([]any{low, low + db.ScanRows}, args...)...).Each(&seq, &body) {
			visit(seq, body)
		}
	}
}

// oneOf returns a condition that holds at least for these digests, with parameters from first on.
func oneOf(column string, digests []digest, first int) (condition string, args []any) {
	if len(digests) > db.ChunkRows {
		return "true", nil
	}
	params := make([]string, len(digests))
	for i, d := range digests {
		params[i], args = fmt.Sprint("$", first+i), append(args, d[:])
	}
	return column + " IN (" + strings.Join(params, ", ") + ")", args
}

// digestOf returns false for the digest of no body, which stand-ins and placeholders have.
func digestOf(stored []byte) (d digest, ok bool) {
	copy(d[:], stored)
	return d, len(stored) == len(d) && d != digest{} && d != sha256.Sum256(nil)
}

func (p *plan) has(body []byte) bool {
	d, ok := digestOf(body)
	return ok && p.bodies[d]
}

// addCopies adds the events that were made of a variant or have one of the bodies, and then their copies too.
func (p *plan) addCopies(q *db.Conn) {
	for added := p.sorted(); len(added) > 0; {
		bodies, rows := p.addBodies(q, added)
		if len(bodies) > 0 {
			condition, args := oneOf("body_digest", bodies, 3)
			scanEvents(q, condition, args, func(seq int64, body []byte) {
				if p.has(body) {
					rows = append(rows, seq)
				}
			})
		}
		added = slices.DeleteFunc(readEvents(q, rows), func(e *event) bool {
			isKnown := p.events[e.seq] != nil
			if !isKnown {
				e.isCopy, p.events[e.seq] = true, e
			}
			return isKnown
		})
	}
	if len(p.bodies) > 0 {
		p.addVariants(q)
	}
}

// addBodies returns the digests that some events add, and the rows of the events that were made of their variants.
func (p *plan) addBodies(q *db.Conn, events []*event) (added []digest, promoted []int64) {
	add := func(body []byte) {
		if d, ok := digestOf(body); ok && !p.bodies[d] {
			p.bodies[d], added = true, append(added, d)
		}
	}
	for _, e := range events {
		if !e.isMessage {
			add(e.body)
		}
		if e.variants == 0 {
			continue
		}
		var v struct{ body, own []byte }
		for _, v := range db.All(q.Query(`SELECT body_digest, own_digest FROM {variants} WHERE event = $1`, e.seq), &v, &v.body, &v.own) {
			add(v.body)
			// The event may have been made of another attempt at this variant, and so have another body.
			if found, ok := dedupe.FindEvent(q, p.index, dedupe.FormatID(v.own)); ok {
				promoted = append(promoted, rowOf(q, found.Ref, v.own)...)
			}
		}
	}
	return added, promoted
}

// rowOf returns no row if the event has been pruned. Its row number may then belong to another.
func rowOf(q *db.Conn, seq int64, identity []byte) []int64 {
	return q.Query(`SELECT seq FROM {events} WHERE seq = $1 AND digest = $2`, seq, identity).Ints()
}

// addVariants adds the variants of other events that have one of the bodies.
func (p *plan) addVariants(q *db.Conn) {
	var v variant
	var isSuspect bool
	var identity []byte
	condition, args := oneOf("body_digest", slices.Collect(maps.Keys(p.bodies)), 1)
	for range q.Query(`
		SELECT event, number, body_digest, `+record.IsSuspect+`, (SELECT digest FROM {events} WHERE seq = v.event)
		FROM {variants} v WHERE `+condition+` ORDER BY event, number`, args...).
		Each(&v.event, &v.number, &v.body, &isSuspect, &identity) {
		switch id := dedupe.FormatID(identity); {
		case p.events[v.event] != nil || !p.has(v.body):
		case isSuspect:
			p.result.Kept = append(p.result.Kept, model.KeptEvent{ID: id, Why: suspectObstacle(id)})
		default:
			p.variants = append(p.variants, v)
		}
	}
}

func (p *plan) sorted() []*event {
	return slices.SortedFunc(maps.Values(p.events), func(a, b *event) int { return cmp.Compare(a.seq, b.seq) })
}

// count sums up the plan. The digest leaves out the quotes, because a message that is being retried gets more of them.
func (p *plan) count(q *db.Conn) model.Erasure {
	r, hash := p.result, sha256.New()
	r.Known = r.Known || len(p.events)+len(p.objects)+len(p.rejections) > 0
	quoted := slices.Clone(p.messages)
	for _, e := range p.sorted() {
		if e.obstacle != "" {
			r.Kept = append(r.Kept, model.KeptEvent{ID: e.id, Why: e.obstacle})
			continue
		}
		if !e.erased {
			r.Events++
			r.Copies += int(db.Bit(e.isCopy))
		}
		r.Variants, quoted = r.Variants+e.variants, append(quoted, e.seq)
		fmt.Fprintln(hash, e.id, e.erased, e.variants)
	}
	r.Variants, r.Rejections = r.Variants+len(p.variants), len(p.rejections)
	slices.Sort(quoted)
	r.Quotes = findQuotes(q, slices.Compact(quoted)).count() + findErrors(q, p.payments, p.objects).count()
	fmt.Fprintln(hash, p.variants, p.rejections, p.payments)
	r.Digest = hex.EncodeToString(hash.Sum(nil)[:12])
	return r
}
