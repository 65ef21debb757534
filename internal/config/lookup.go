package config

import (
	"cmp"
	"strings"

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
	settings.Key, settings.Secret = l.readCredential(o, "api_key"), l.readCredential(o, "api_secret")
	settings.Timeout = o.Get("timeout").Duration(settings.Timeout)
	if confirm := o.Get("confirm"); confirm.Present() {
		settings.Confirm = confirm.Bool()
	}
	return settings
}

// readCredential reads a setting or its twin that names a file. No API key starts or ends with white space.
func (l *Loader) readCredential(o yamlread.Object, name string) keyring.Secret {
	inline, file := o.Get(name), o.Get(name+"_file")
	if inline.Present() && file.Present() {
		file.Errorf("cannot be used together with %s; keep one", name)
	}
	return keyring.NewSecret(cmp.Or(inline.Word(""), strings.TrimSpace(l.readFile(file))))
}
