package sqlstore

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/postern/postern/internal/model"
)

// saltBytes is the length of a source's salt.
const saltBytes = 16

// newSalt returns the salt of a source that the store lacks. Events' ids depend
// on it, so a source that a restore has taken away must get the salt that it had.
//
// Known is the salt that this process remembers for it, or nil.
func (t *tx) newSalt(s model.RegisteredSource, known []byte) ([]byte, error) {
	seed, err := t.seed()
	if err != nil {
		return nil, err
	}
	salt := known
	for round := 0; ; round++ {
		if salt != nil {
			// The salt is taken if an earlier source of this name has been renamed.
			taken, err := t.number(`SELECT count(*) FROM sources WHERE salt = ?`, salt)
			if taken == 0 || err != nil {
				return salt, err
			}
		}
		// A source that was added and then renamed has the salt of its first name.
		sum := sha256.Sum256(fmt.Appendf(nil, "%x %d %s", seed, round, cmp.Or(s.RenamedFrom, s.Name)))
		salt = sum[:saltBytes]
	}
}

// seed returns the store's seed, and makes it if there is none.
func (t *tx) seed() (seed []byte, err error) {
	if found, err := t.row([]any{&seed}, `SELECT seed FROM seed`); found || err != nil {
		return seed, err
	}
	// The oldest source's salt is also in the backups that have no seed.
	found, err := t.row([]any{&seed}, `SELECT salt FROM sources ORDER BY id LIMIT 1`)
	if err != nil {
		return nil, err
	}
	if !found {
		seed = make([]byte, saltBytes)
		_, _ = rand.Read(seed) // It never fails.
	}
	_, err = t.exec(`INSERT INTO seed (seed) VALUES (?)`, seed)
	return seed, err
}
