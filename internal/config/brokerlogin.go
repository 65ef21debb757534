package config

import (
	"crypto/tls"
	"net/url"
	"regexp"

	"github.com/nats-io/nkeys"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// sendsSecret reports whether a login sends the secret itself. SCRAM and NKeys send only a proof.
func sendsSecret(a spec.BrokerLogin) bool {
	return a.Token.Reveal() != "" || a.Password.Reveal() != "" && (a.SASL == "" || a.SASL == spec.Plain)
}

func (l *Loader) readNATSLogin(o yamlread.Object, user *url.Userinfo) spec.BrokerLogin {
	token, file := l.secret(o, "token"), o.Get("credentials_file")
	checkOneLogin(user, passwordSetting(o), token.Value, file)
	_, hasPassword := user.Password()
	switch {
	case user != nil && !hasPassword:
		return spec.BrokerLogin{Token: keyring.NewSecret(user.Username())}
	case token.Present():
		return spec.BrokerLogin{Token: keyring.NewSecret(token.text())}
	case file.Present():
		return l.readCredentials(file)
	}
	return l.readPassword(o, user)
}

func (l *Loader) readKafkaLogin(o yamlread.Object, user *url.Userinfo) spec.BrokerLogin {
	checkOneLogin(user, passwordSetting(o))
	login := l.readPassword(o, user)
	if user != nil || passwordSetting(o).Present() {
		// There is no default. Guessing plain would send the password itself to a broker that wants SCRAM.
		sasl := o.Require("sasl", "name the broker's mechanism: plain, scram-sha-256 or scram-sha-512")
		login.SASL = spec.SASL(sasl.OneOf(string(spec.Plain), string(spec.ScramSHA256), string(spec.ScramSHA512)))
	} else if sasl := o.Get("sasl"); sasl.Present() && !urlSetting(o).Failed() {
		sasl.Errorf("needs username and password")
	}
	return login
}

// passwordSetting returns the first of username, password and their files that is present, or else the last.
func passwordSetting(o yamlread.Object) yamlread.Value {
	for _, name := range []string{"username", "username_file", "password_file"} {
		if v := o.Get(name); v.Present() {
			return v
		}
	}
	return o.Get("password")
}

func checkOneLogin(user *url.Userinfo, settings ...yamlread.Value) {
	given := user != nil
	for _, v := range settings {
		if given && v.Present() {
			v.Errorf("is a second way to log in, in addition to one in url or another setting; keep one")
		}
		given = given || v.Present()
	}
}

func (l *Loader) readPassword(o yamlread.Object, user *url.Userinfo) spec.BrokerLogin {
	if user != nil {
		password, _ := user.Password()
		if password == "" {
			urlSetting(o).Errorf("has a user without a password; write user:password@, " +
				"or use the settings username and password")
		}
		return spec.BrokerLogin{Username: user.Username(), Password: keyring.NewSecret(password)}
	}
	if !passwordSetting(o).Present() {
		return spec.BrokerLogin{}
	}
	return spec.BrokerLogin{
		Username: l.requireSecret(o, "username", "password needs it").word(),
		Password: keyring.NewSecret(l.requireSecret(o, "password", "username needs it").text()),
	}
}

// The NATS library's own reader is not used. Given only a seed, it returns the seed as the JWT, and that would be sent
// to the server.
var (
	jwtLine  = regexp.MustCompile(`(?m)^\s*(eyJ[\w-]+\.[\w-]+\.[\w-]+)\s*$`)
	seedLine = regexp.MustCompile(`(?m)^\s*(SU[A-Z2-7]+)\s*$`)
)

func (l *Loader) readCredentials(v yamlread.Value) spec.BrokerLogin {
	text := l.readFile(v)
	find := func(line *regexp.Regexp) keyring.Secret {
		if match := line.FindStringSubmatch(text); match != nil {
			return keyring.NewSecret(match[1])
		}
		return keyring.Secret{}
	}
	login := spec.BrokerLogin{Seed: find(seedLine), JWT: find(jwtLine)}
	if _, err := nkeys.FromSeed([]byte(login.Seed.Reveal())); err != nil {
		v.Errorf("must be a NATS .creds file, or hold a user's NKey seed, which starts with SU")
	}
	return login
}

// readBrokerTLS returns nil for no TLS.
func (l *Loader) readBrokerTLS(v yamlread.Value) *tls.Config {
	if !v.IsMap() && !v.Bool() {
		return nil
	}
	if !v.IsMap() {
		return &tls.Config{MinVersion: tls.VersionTLS12}
	}
	c, _ := l.readClientTLS(v, "the broker will refuse it")
	return c
}
