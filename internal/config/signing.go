package config

import (
	"github.com/postern/postern/internal/signing"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

func endpointFields() []string {
	return append([]string{"url", "url_file", "secret", "secret_file", "insecure_unsigned"}, authFields()...)
}

func (l *Loader) readEndpoint(o yamlread.Object, example string) (e spec.Endpoint) {
	if u := l.requireSecret(o, "url", "give "+example).httpURL(example); u != nil {
		e.URL = u.String()
	}
	e.Keys, e.Auth = l.readSigningKeys(o, true), l.readAuth(o, e.URL)
	return e
}

// readSigningKeys reads the one or two secrets that sign the requests that Postern sends.
func (l *Loader) readSigningKeys(o yamlread.Object, required bool) (keys signing.Keys) {
	v, unsigned := l.secret(o, "secret"), o.Get("insecure_unsigned").Bool()
	if !v.Present() {
		if required && !unsigned {
			o.Require("secret", "your app needs it to check that a request comes from Postern; "+
				signing.Advice+", or set insecure_unsigned: true")
		}
		return nil
	}
	items := v.items()
	if len(items) == 0 || len(items) > 2 {
		v.Errorf("must be one secret, or a list of two while it is being rotated")
	}
	for _, item := range items {
		keys = append(keys, readSigningKey(item.Value, item.word()))
	}
	return keys
}

func readSigningKey(v yamlread.Value, text string) keyring.Secret {
	key, err := signing.ParseKey(text)
	if err != nil {
		v.Errorf("%v", err)
	} else if warning := signing.Warning(key); warning != "" {
		v.Warnf("%s", warning)
	}
	return key
}
