package keys

import (
	"maps"
	"time"
)

// A Replacement says that a reload has given a source's key another secret or public key, under the same id. The old
// one stopped working at that moment, without the grace of a rotation.
type Replacement struct {
	KeyID string
	At    time.Time
}

// LastReplacement returns the latest replacement among a source's keys since this node started.
func (r *Ring) LastReplacement(source string) (last Replacement, found bool) {
	last, found = r.current.Load().setup.replaced[source]
	return last, found
}

// noteReplacements compares a setup that is about to be used with the one before it.
func (r *Ring) noteReplacements(before, next *setup) {
	next.replaced = map[string]Replacement{}
	maps.Copy(next.replaced, before.replaced)
	type keyName struct{ source, id string }
	old := map[keyName]string{}
	for _, source := range before.gateway.Sources {
		for _, k := range source.Keys {
			old[keyName{source.Name, k.ID}] = fingerprint(k)
		}
	}
	for _, source := range next.gateway.Sources {
		kept := map[string]bool{}
		for _, k := range source.Keys {
			kept[fingerprint(k)] = true
		}
		for _, k := range source.Keys {
			// A secret that has only moved to another id still works.
			if was, had := old[keyName{source.Name, k.ID}]; had && !kept[was] {
				next.replaced[source.Name] = Replacement{k.ID, time.Now()}
				r.log.Warn("a key has a new secret, so callbacks that are signed with its old one are now refused",
					"source", source.Name, "key_id", k.ID)
			}
		}
	}
}
