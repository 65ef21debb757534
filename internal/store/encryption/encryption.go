// Package encryption keeps the data keys under which payloads are encrypted, and encrypts the rows that were stored
// before encrypt_payloads was turned on.
//
// A data key is stored encrypted under a master key. A process encrypts only with a data key that it has read in its
// registration. So if a failover loses that key, it loses the registration too, and the process stores the key again
// before its next write.
package encryption

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/keystore"
	"github.com/postern/postern/internal/store/retention"
)

// A Store holds the data keys of one process. It is the [db.Keys] of its database.
type Store struct {
	db      *db.DB
	current atomic.Pointer[state]

	// mu guards later, which has the keys that Find has met since the last registration.
	mu    sync.Mutex
	later map[int64]opened
}

// A state is what a registration has found. It never changes.
type state struct {
	// gateways has the settings of each gateway of the process.
	gateways map[string]model.Encryption
	rows     []model.DataKey
	keys     map[int64]opened
	writing  *codec.Key
}

// opened is a data key, or the reason why it cannot be used.
type opened struct {
	key *codec.Key
	err error
}

// New returns the store in a database, and makes the database use its keys.
func New(d *db.DB) *Store {
	s := &Store{db: d, later: map[int64]opened{}}
	s.current.Store(new(state))
	d.UseKeys(s)
	return s
}

// Writing is part of [db.Keys].
func (s *Store) Writing() *codec.Key { return s.current.Load().writing }

const (
	// findTime frees Find if all connections are waiting for it.
	findTime = 5 * time.Second
	// maxLater bounds the ids that damaged rows can make up.
	maxLater = 1024
)

// Find is part of [db.Keys]. It asks the store for an unknown key, because another node may just have added it.
func (s *Store) Find(ctx context.Context, id int64) (*codec.Key, error) {
	if k, known := s.current.Load().keys[id]; known {
		return k.key, k.err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if k, known := s.later[id]; known {
		return k.key, k.err
	}
	ctx, cancel := context.WithTimeout(ctx, findTime)
	defer cancel()
	rows, err := db.Read(ctx, s.db, keystore.DataKeys)
	if err != nil {
		return nil, db.Wrap("read the data keys", err)
	}
	k := opened{err: codec.ErrDamaged}
	if i := slices.IndexFunc(rows, func(row model.DataKey) bool { return row.ID == id }); i >= 0 {
		k = s.current.Load().open(rows[i])
	}
	if len(s.later) >= maxLater {
		clear(s.later)
	}
	s.later[id] = k
	return k.key, k.err
}

// open decrypts a data key with the master keys of any gateway.
func (st *state) open(row model.DataKey) opened {
	err := errors.New("the payloads are encrypted, and this process has no master key")
	isLost := false
	for _, settings := range st.gateways {
		var secret []byte
		if secret, err = settings.Vault.Open(row); err == nil {
			return opened{key: codec.NewKey(row.ID, secret)}
		}
		isLost = isLost || errors.Is(err, model.ErrKeyLost)
	}
	if isLost {
		err = codec.ErrDamaged
	}
	return opened{err: err}
}

func (st *state) isOn() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(st.gateways)), func(e model.Encryption) bool { return e.On })
}

// Register reads the data keys as part of a registration, and makes the first one when it is needed. It refuses new
// settings that cannot decrypt the store. Without settings, the earlier ones stay. Calls must not overlap.
func (s *Store) Register(t *db.Tx, gateway string, settings *model.Encryption) {
	last := s.current.Load()
	next := &state{gateways: map[string]model.Encryption{}, keys: map[int64]opened{}}
	maps.Copy(next.gateways, last.gateways)
	if settings != nil {
		next.gateways[gateway] = *settings
	}
	last.restoreKeys(t)
	next.rows = keystore.DataKeys(t.Conn)
	for _, row := range next.rows {
		k := next.open(row)
		if k.err != nil && !errors.Is(k.err, codec.ErrDamaged) && settings != nil {
			t.Refuse("%v", k.err)
		}
		if slices.ContainsFunc(last.rows, func(old model.DataKey) bool { return old.ID == row.ID && old.Master != row.Master }) {
			// After a reseal, the files may still hold the key under the old master key.
			retention.OweWipe(t)
		}
		if next.keys[row.ID] = k; k.key != nil && next.isOn() {
			next.writing = k.key
		}
	}
	if next.writing == nil && settings != nil && settings.On && !t.Failed() {
		next.addKey(t, settings.Vault)
	}
	if next.writing == nil && next.isOn() {
		t.Fail(errors.New("encrypt_payloads is set, and this node cannot decrypt any data key of the store; check master_key"))
	}
	if next.writing == nil && len(next.gateways) > 0 {
		forgetConversion(t)
	} else if next.writing != nil {
		skipConversionOfNewStore(t)
	}
	t.AfterCommit(func() {
		s.current.Store(next)
		s.mu.Lock()
		defer s.mu.Unlock()
		clear(s.later)
	})
}

// restoreKeys stores the keys again that a failover or a restore has taken away, or has put back under a master key
// that is no longer in use.
func (st *state) restoreKeys(t *db.Tx) {
	stored := keystore.DataKeys(t.Conn)
	for _, row := range st.rows {
		i := slices.IndexFunc(stored, func(other model.DataKey) bool { return other.ID == row.ID })
		if i < 0 || t.CommitsLost() && st.keys[row.ID].key != nil && st.open(stored[i]).key == nil {
			keystore.SaveDataKey(t, row)
		}
	}
}

func (st *state) addKey(t *db.Tx, vault model.Vault) {
	row, err := vault.NewKey(st.rows)
	if err != nil {
		t.Refuse("%v", err)
		return
	}
	keystore.SaveDataKey(t, row)
	st.rows, st.keys[row.ID] = append(st.rows, row), st.open(row)
	st.writing = st.keys[row.ID].key
}

// IsOutdated reports whether this process should register again. That is so if the data keys have changed, or if
// another node takes the store for encrypted while this one writes plain text.
func (s *Store) IsOutdated(ctx context.Context) (bool, error) {
	now := s.current.Load()
	if len(now.gateways) == 0 {
		return false, nil
	}
	outdated, err := db.Read(ctx, s.db, func(q *db.Conn) bool {
		isSame := func(a, b model.DataKey) bool { return a.ID == b.ID && a.Master == b.Master }
		rows := keystore.DataKeys(q)
		return !slices.EqualFunc(rows, now.rows, isSame) || len(rows) > 0 && now.writing == nil && len(readProgress(q)) > 0
	})
	return outdated, db.Wrap("read the data keys", err)
}
