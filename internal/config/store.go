package config

import (
	"cmp"

	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/redisurl"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

func (l *Loader) readStore(o yamlread.Object) string {
	v := l.secret(o, "store")
	store := cmp.Or(v.word(), "postern.db")
	switch {
	case pgurl.Is(store):
		for _, path := range pgurl.Files(store) {
			l.watch(path)
		}
		if _, err := pgurl.Parse(store); err != nil {
			v.Errorf("%v", err)
		}
		for _, warning := range pgurl.Warnings(store) {
			v.Warnf("%s", warning)
		}
		return store
	case o.Get("store_file").Present():
		v.Errorf("must name a file that holds a postgres:// URL; give the path of a SQLite file in store")
	// A mistyped URL must not quietly become a file on each node.
	case name.IsConnectionString(store):
		v.Errorf("must be the path of a SQLite file, such as postern.db, or a URL that starts with postgres://")
	}
	return l.path(store)
}

func readRole(o yamlread.Object, store string) spec.Role {
	v := o.Get("role")
	role := spec.Role(v.OneOf(string(spec.All), string(spec.Receive), string(spec.Deliver)))
	if role != spec.All && !pgurl.Is(store) && !o.Get("store").Failed() && !o.Get("store_file").Failed() {
		v.Errorf("needs a PostgreSQL store: with SQLite, no other node could do the rest")
	}
	return role
}

func readReplayCache(v secretSetting) string {
	url := v.word()
	if _, err := redisurl.Parse(url, 0); err != nil && v.Present() {
		v.Errorf("%v", err)
	}
	return url
}

// LoadStore reads only where the store is.
func (l *Loader) LoadStore() (string, error) {
	doc, top, err := l.parse()
	if err != nil {
		return "", err
	}
	store := l.readStore(top.Object(topFields()...))
	return store, doc.Err()
}
