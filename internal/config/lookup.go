package config

import (
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// readLookup returns nil if a source has no lookup. It may change the scheme's description of the API.
func (l *Loader) readLookup(source yamlread.Object, s *scheme.Scheme) *spec.Lookup {
	own := []string{"api_key", "api_key_file", "api_secret", "api_secret_file", "confirm", "timeout"}
	o := source.Get("lookup").Object(append(own, lookup.FieldNames()...)...)
	if s == nil {
		return nil
	}
	s.ReadSourceAPI(o, source.Get("payment"))
	if !o.Present() || s.API == nil || l.Offline {
		return nil
	}
	settings := spec.DefaultLookup(s.API)
	settings.Key = keyring.NewSecret(l.secret(o, "api_key").word())
	settings.Secret = keyring.NewSecret(l.secret(o, "api_secret").word())
	settings.Timeout = o.Get("timeout").Duration(settings.Timeout)
	if confirm := o.Get("confirm"); confirm.Present() {
		settings.Confirm = confirm.Bool()
	}
	return settings
}
