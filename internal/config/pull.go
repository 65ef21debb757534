package config

import (
	"strings"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

const tokenAdvice = `make one with "openssl rand -hex 32"`

func (l *Loader) readPull(v yamlread.Value) *spec.Pull {
	pull := new(spec.Pull)
	if !v.IsMap() {
		v.Errorf(`needs a token, as in pull: {token: "${PULL_TOKEN}"}`)
		return pull
	}
	o := v.Object("token", "token_file")
	tokens := l.requireSecret(o, "token", tokenAdvice)
	items := tokens.List()
	if tokens.Present() && (len(items) == 0 || len(items) > 2) {
		tokens.Errorf("must be one token, or a list of two while it is being rotated")
	}
	for _, item := range items {
		token := strings.TrimSpace(tokens.read(item))
		switch {
		case len(token) < 16:
			item.Errorf("is short enough to guess; use 16 characters or more; %s", tokenAdvice)
		case !spec.IsPullToken(token):
			item.Errorf("%s", spec.PullTokenRule)
		}
		pull.Tokens = append(pull.Tokens, keyring.NewSecret(token))
	}
	return pull
}

// checkPullTokens refuses a token that would open more than its own destination.
func checkPullTokens(c *Config, top yamlread.Value) {
	owners := map[string]string{c.Admin.token: "admin_token"}
	for _, named := range c.Admin.Named {
		owners[named.Secret.Reveal()] = "the admin token " + named.Name
	}
	for i, s := range c.Sources {
		for j, d := range s.Destinations {
			if d.Pull == nil {
				continue
			}
			path := spec.Path{{Setting: "sources"}, {Index: i, Name: s.Name}, {Setting: "deliver"}, {Index: j}, {Setting: "pull"}}
			v, owner := locate(top, path), "that of "+s.Name+"/"+d.Name
			for _, secret := range d.Pull.Tokens {
				token := secret.Reveal()
				if other := owners[token]; other != "" && other != owner && !v.Failed() && !v.Unchecked() {
					v.Errorf("its token is the same as %s; a token opens one destination, so %s", other, tokenAdvice)
				}
				owners[token] = owner
			}
		}
	}
}
