package routes

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// A registration is the transaction that records a configuration.
type registration struct {
	*db.Tx
	// knownSalts are the salts that this process has seen before, and salts are those of the sources just recorded.
	knownSalts, salts map[string][]byte
}

func (r *registration) owners() map[string]model.KeyOwner {
	owners := map[string]model.KeyOwner{}
	for name, salt := range r.salts {
		owners[name] = model.SourceOwner(salt)
	}
	return owners
}

// addSources records sources with their destinations, and returns the destinations' ids.
func (r *registration) addSources(sources []model.RegisteredSource) map[model.Route]model.DestinationID {
	ids := map[model.Route]model.DestinationID{}
	for _, source := range sources {
		id := r.addSource(source, sources)
		for _, d := range source.Destinations {
			ids[model.Route{Source: source.Name, Destination: d.Name}] = r.addDestination(id, source, d)
		}
		if source.ByBinary {
			r.Exec(`UPDATE {sources} SET read_by_binary = 1 WHERE id = $1`, id)
		}
		var salt []byte
		r.Query(`SELECT salt FROM {sources} WHERE id = $1`, id).One(&salt)
		r.salts[source.Name] = salt
	}
	return ids
}

func (r *registration) addSource(s model.RegisteredSource, all []model.RegisteredSource) (id int64) {
	var hasEvents bool
	r.Query(`SELECT id, used FROM {sources} WHERE name = $1`, s.Name).One(&id, &hasEvents)
	old := r.Query(`SELECT id FROM {sources} WHERE name = $1`, s.RenamedFrom).Int()
	if id == 0 && old == 0 {
		old = r.formerOwnerOf(s.Name, all)
	}
	switch {
	case old != 0 && hasEvents:
		r.Fail(fmt.Errorf("source %q: %w", s.Name, bothHaveHistory(s.RenamedFrom)))
		return 0
	case old != 0:
		r.renameSource(old, s.Name)
		return old
	case id != 0:
		return id
	}
	return r.Query(`INSERT INTO {sources} (name, salt) VALUES ($1, $2) RETURNING id`, s.Name, r.newSalt(s)).Int()
}

// formerOwnerOf returns the source that once had a name, for a configuration that is from before the rename. It returns
// 0 if the configuration also has that source under its new name.
func (r *registration) formerOwnerOf(name string, all []model.RegisteredSource) (id int64) {
	var current string
	r.Query(`SELECT s.id, s.name FROM {former_names} f JOIN {sources} s ON s.id = f.source WHERE f.name = $1`, name).
		One(&id, &current)
	isCurrent := func(s model.RegisteredSource) bool { return s.Name == current || s.RenamedFrom == current }
	if slices.ContainsFunc(all, isCurrent) {
		return 0
	}
	return id
}

// renameSource replaces any source that has the new name. That source must have had no event.
func (r *registration) renameSource(id int64, name string) {
	const ofReplaced = ` WHERE source = (SELECT id FROM {sources} WHERE name = $2 AND id <> $1)`
	for _, statement := range []string{
		`DELETE FROM {destinations}` + ofReplaced,
		`DELETE FROM {former_names}` + ofReplaced,
		`DELETE FROM {holds}` + ofReplaced,
		`DELETE FROM {stuck_cursors}` + ofReplaced,
		`UPDATE {rejections} SET source = $1` + ofReplaced,
		`DELETE FROM {sources} WHERE name = $2 AND id <> $1`,
		`INSERT INTO {former_names} (name, source) SELECT name, id FROM {sources} WHERE id = $1 AND name <> $2
			ON CONFLICT (name) DO UPDATE SET source = excluded.source`,
		`UPDATE {sources} SET name = $2 WHERE id = $1`,
	} {
		r.Exec(statement, id, name)
	}
}

func bothHaveHistory(old string) error {
	return model.Refusal(fmt.Sprintf("it has a history of its own, so it cannot take over that of %q; "+
		"remove renamed_from, and configure %[1]q beside it until that has nothing pending", old))
}

func (r *registration) addDestination(
	sourceID int64, s model.RegisteredSource, d model.RegisteredDestination,
) model.DestinationID {
	old := r.Query(`SELECT id FROM {destinations} WHERE source = $1 AND name = $2 AND removed = 0`,
		sourceID, d.RenamedFrom).Int()
	if old == 0 {
		// A configuration from before a rename must not start a second queue.
		var current string
		r.Query(`
			SELECT id, name FROM {destinations} WHERE source = $1 AND former_name = $2 AND removed = 0
			AND NOT EXISTS (SELECT 1 FROM {destinations} WHERE source = $1 AND name = $2)`,
			sourceID, d.Name).One(&old, &current)
		isCurrent := func(d model.RegisteredDestination) bool { return d.Name == current || d.RenamedFrom == current }
		if slices.ContainsFunc(s.Destinations, isCurrent) {
			old = 0
		}
	}
	if old != 0 {
		renamed := r.Exec(`
			UPDATE {destinations} SET name = $1, former_name = name
			WHERE id = $2 AND NOT EXISTS (SELECT 1 FROM {destinations} WHERE source = $3 AND name = $1)`,
			d.Name, old, sourceID)
		if renamed == 0 {
			r.Fail(fmt.Errorf("source %q: destination %q: %w", s.Name, d.Name, bothHaveHistory(d.RenamedFrom)))
		}
	}
	return r.saveDestination(sourceID, s.Name, d)
}

const saltBytes = 16

// newSalt returns the salt of a source that the store lacks. Event ids depend on the salt, so a source that a restore
// has removed must get the salt that it had before.
func (r *registration) newSalt(s model.RegisteredSource) []byte {
	seed, salt := r.seed(), r.knownSalts[s.Name]
	// A salt is taken if an earlier source with this name has been renamed.
	isTaken := func() bool { return r.Query(`SELECT 1 FROM {sources} WHERE salt = $1`, salt).Exists() }
	for round := 0; salt == nil || isTaken(); round++ {
		// A source that was added and then renamed has the salt of its first name.
		sum := sha256.Sum256(fmt.Appendf(nil, "%x %d %s", seed, round, cmp.Or(s.RenamedFrom, s.Name)))
		salt = sum[:saltBytes]
	}
	return salt
}

// seed returns the store's seed, from which salts are made. It makes the seed if there is none.
func (r *registration) seed() (seed []byte) {
	if r.Query(`SELECT seed FROM {seed}`).One(&seed) {
		return seed
	}
	// Backups from before there was a seed also hold the salt of the oldest source.
	if !r.Query(`SELECT salt FROM {sources} ORDER BY id LIMIT 1`).One(&seed) {
		seed = make([]byte, saltBytes)
		_, _ = rand.Read(seed) // It never fails.
	}
	r.Insert("seed").Blob("seed", seed)
	return seed
}
