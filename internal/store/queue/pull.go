package queue

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// This file ends the leases of consumers that pull. No node remembers such a lease, so it is read from its queue row.

const (
	proofBytes   = 16
	receiptBytes = proofBytes + 8
)

// receiptOf returns a lease's receipt: a MAC under the lease's random key, and the event's row number. The key is only in
// the queue row. So if a failover loses the lease, the receipt is void even if the row's numbers are used again.
func receiptOf(key string, row model.QueueRow) string {
	event := binary.BigEndian.AppendUint64(nil, uint64(row.Event))
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(binary.BigEndian.AppendUint64(event, uint64(row.Attempts)))
	return base64.RawURLEncoding.EncodeToString(append(mac.Sum(nil)[:proofBytes], event...))
}

const isPulled = `leased_at IS NOT NULL AND lease_key <> ''`

// recordPulled records some outcomes, together with those of the leases that the request names and of those that have run
// out. It locks all their payments at once, which keeps the order of locks.
func (x *exchange) recordPulled(others []model.Outcome) (madeDue bool) {
	pull, destination := x.request.Pull, x.request.Destination
	decided := x.decide(x.claimedRows(pull.Receipts), false)
	if pull.EndExpired {
		const isExpired = isPulled + ` AND due_at <= $2 ORDER BY due_at LIMIT CAST($3 AS bigint)`
		decided = append(decided, x.decide(x.pulledRows("queue_leased", isExpired, x.Now, db.SweepRows), true)...)
	}
	if len(others)+len(decided) == 0 {
		return false
	}
	isOther := map[*model.Lease]bool{}
	for _, o := range others {
		isOther[o.Lease] = true
	}
	current := x.lockCurrent(destination, slices.Concat(others, decided))
	x.recordOutcomes(destination, current)
	for _, o := range current {
		madeDue = madeDue || o.State == model.Pending || o.Lease.Token.Object != 0
		if !isOther[o.Lease] {
			x.batch.Ended = append(x.batch.Ended, o)
		}
	}
	return madeDue
}

// findNextExpiry tells the caller when the next of the consumers' leases runs out.
func (x *exchange) findNextExpiry() {
	next := x.Now
	x.batch.HasLeases = x.Query(`SELECT due_at FROM {queue}`+x.IndexedBy("queue_leased")+`
		WHERE destination = $1 AND `+isPulled+` ORDER BY due_at LIMIT 1`, x.request.Destination).One(&next)
	x.batch.ExpiresIn = time.Duration(next-x.Now) * time.Millisecond
}

// A pulledRow is a queue row that a consumer has leased.
type pulledRow struct {
	dueRow
	key string
}

// pulledRows reads rows without locking them, because their payments must be locked first. Index may be empty. The
// parameters of the condition start at $2.
func (x *exchange) pulledRows(index, conditionAndOrder string, args ...any) []pulledRow {
	if index != "" {
		index = x.IndexedBy(index)
	}
	r := pulledRow{dueRow: dueRow{QueueRow: model.QueueRow{Destination: x.request.Destination}}}
	query := x.Query(`
		SELECT event, coalesce(object, 0), attempts, coalesce(due_at, 0), coalesce(leased_at, 0), failures, lease_key
		FROM {queue}`+index+` WHERE destination = $1 AND `+conditionAndOrder, append([]any{r.Destination}, args...)...)
	return db.All(query, &r, &r.Event, &r.Object, &r.Attempts, &r.dueAt, &r.leasedAt, &r.failures, &r.key)
}

// claimedRows returns the rows whose latest leases have one of these receipts.
func (x *exchange) claimedRows(receipts []string) []pulledRow {
	byEvent := map[int64][]string{}
	for _, receipt := range receipts {
		raw, err := base64.RawURLEncoding.DecodeString(receipt)
		if err == nil && len(raw) == receiptBytes {
			event := int64(binary.BigEndian.Uint64(raw[proofBytes:]))
			byEvent[event] = append(byEvent[event], receipt)
		}
	}
	if len(byEvent) == 0 {
		return nil
	}
	rows := x.pulledRows("", `event`+x.In("$2"), slices.Collect(maps.Keys(byEvent)))
	return slices.DeleteFunc(rows, func(row pulledRow) bool {
		want := []byte(receiptOf(row.key, row.QueueRow))
		isRight := func(receipt string) bool { return hmac.Equal([]byte(receipt), want) }
		return row.key == "" || row.leasedAt == 0 || !slices.ContainsFunc(byEvent[row.Event], isRight)
	})
}

// decide rebuilds the rows' leases, and returns their outcomes.
func (x *exchange) decide(rows []pulledRow, ranOut bool) []model.Outcome {
	if len(rows) == 0 {
		return nil
	}
	leases, events := make(map[int64]*model.Lease, len(rows)), make([]int64, len(rows))
	for i, row := range rows {
		l := &model.Lease{Failures: row.failures}
		l.Token = model.FencingToken{QueueRow: row.QueueRow, LeasedAt: row.leasedAt, RanOut: ranOut}
		if !ranOut {
			l.Receipt = receiptOf(row.key, row.QueueRow)
		}
		leases[row.Event], events[i] = l, row.Event
	}
	x.readEvents(events, leases, false)
	outcomes := make([]model.Outcome, len(rows))
	for i, row := range rows {
		outcomes[i] = x.request.Pull.Decide(leases[row.Event])
		outcomes[i].Attempt.DurationMS = max(min(x.Now, row.dueAt)-row.leasedAt, 0)
	}
	return outcomes
}
