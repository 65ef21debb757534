package audit

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// FileSalt returns a random text that is the same for all nodes.
func (s *Store) FileSalt(ctx context.Context) (string, error) {
	read := func(q *db.Conn) (salt string) {
		q.Query(`SELECT salt FROM {file_salt}`).One(&salt)
		return salt
	}
	if salt, err := db.Read(ctx, s.db, read); salt != "" || err != nil {
		return salt, err
	}
	return db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) string {
		t.Exec(`INSERT INTO {file_salt} (salt) SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM {file_salt})`, rand.Text())
		return read(t.Conn)
	})
}

// stateLife bounds the table where nodes get a new name at each start.
const stateLife = 90 * 24 * time.Hour

// ChangeFileStates gives decide the states of one kind that these nodes have, while no other node can change them, and
// commits the change that it returns. It may call decide more than once. It forgets other nodes after a long time.
func (s *Store) ChangeFileStates(
	ctx context.Context, kind string, nodes []string, decide func(map[string]model.FileState) model.FileChange,
) error {
	return s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		states := map[string]model.FileState{}
		var node, items string
		for range t.Query(`SELECT node, items FROM {file_states} WHERE kind = $1 AND node`+t.In("$2"), kind, nodes).
			Each(&node, &items) {
			// A damaged state counts as missing, and is replaced.
			if state := (model.FileState{}); json.Unmarshal([]byte(items), &state) == nil && state != nil {
				states[node] = state
			}
		}
		if t.Failed() {
			return
		}
		change := decide(states)
		for node, state := range change.States {
			items, err := json.Marshal(state)
			t.Fail(err)
			t.Exec(`
				INSERT INTO {file_states} (kind, node, items, seen_at) VALUES ($1, $2, $3, $4)
				ON CONFLICT (kind, node) DO UPDATE SET items = $3, seen_at = $4`, kind, node, string(items), t.Now)
		}
		t.Exec(`DELETE FROM {file_states} WHERE kind = $1 AND seen_at < $2 AND NOT node`+t.In("$3"),
			kind, t.Now-stateLife.Milliseconds(), nodes)
		for _, r := range change.Records {
			NewEntry(ctx, r.Action, r.Subject).Of(r.Source).Write(t, r.Detail)
		}
	})
}
