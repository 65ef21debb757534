package keys

import (
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/keyring"
)

// FileState describes the configuration's keys, for the audit log. KeySets has each JWKS by its URL.
func (r *Ring) FileState(keySets map[string]*keyring.KeySet) model.FileState {
	s, state := r.current.Load().setup, model.FileState{}
	for _, g := range s.consumers {
		for holder, keys := range g.file {
			for _, k := range keys {
				state[string(s.owners[holder])+" "+k.ID] = model.FileItem{
					Name: "key " + k.ID, Subject: holder.String(), Source: holder.Source, About: describeSettings(k, keySets),
				}
			}
		}
	}
	return state
}

// describeSettings returns a text that is stored and compared. If its wording changed, every key would seem changed.
func describeSettings(k keyring.Key, keySets map[string]*keyring.KeySet) string {
	about := "fingerprint " + fingerprint(k)
	for url, set := range keySets {
		if set == k.Set {
			// The URL may hold a credential.
			about = "a jwks_url with fingerprint " + digestOf(url)
		}
	}
	if k.Algorithm != "" {
		about += ", algorithm " + k.Algorithm
	}
	if k.Group != "" {
		about += ", group " + k.Group
	}
	if !k.NotBefore.IsZero() {
		about += ", not_before " + utc(k.NotBefore)
	}
	if !k.NotAfter.IsZero() {
		about += ", not_after " + utc(k.NotAfter)
	}
	return about
}
