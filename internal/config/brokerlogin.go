package config

import (
	"net/url"
	"regexp"

	"github.com/nats-io/nkeys"

	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// A SASL is a mechanism by which Kafka checks a password.
type SASL string

// The mechanisms.
const (
	Plain       SASL = "plain"
	ScramSHA256 SASL = "scram-sha-256"
	ScramSHA512 SASL = "scram-sha-512"
)

// A BrokerLogin holds at most one of a password, a token and a seed.
type BrokerLogin struct {
	Username string
	Password keyring.Secret
	// SASL is set with every password for Kafka.
	SASL SASL

	Token keyring.Secret
	// Seed is a NATS user's NKey seed. JWT may come with it.
	Seed, JWT keyring.Secret
}

func (a BrokerLogin) equal(b BrokerLogin) bool {
	return a.Username == b.Username && a.SASL == b.SASL && a.Password.Reveal() == b.Password.Reveal() &&
		a.Token.Reveal() == b.Token.Reveal() && a.Seed.Reveal() == b.Seed.Reveal() && a.JWT.Reveal() == b.JWT.Reveal()
}

// sendsSecret is false for SCRAM and NKeys, which send only a proof.
func (a BrokerLogin) sendsSecret() bool {
	return a.Token.Reveal() != "" || a.Password.Reveal() != "" && (a.SASL == "" || a.SASL == Plain)
}

func (l *Loader) readNATSLogin(o yamlread.Object, user *url.Userinfo) BrokerLogin {
	onlyFor(o, "kafka://", "sasl")
	token, file := o.Get("token"), o.Get("credentials_file")
	checkOneLogin(user, passwordSetting(o), token, file)
	_, hasPassword := user.Password()
	switch {
	case user != nil && !hasPassword:
		return BrokerLogin{Token: keyring.NewSecret(user.Username())}
	case token.Present():
		return BrokerLogin{Token: keyring.NewSecret(token.Text())}
	case file.Present():
		return l.readCredentials(file)
	}
	return readPassword(o, user)
}

func readKafkaLogin(o yamlread.Object, user *url.Userinfo) BrokerLogin {
	onlyFor(o, "nats://", "token", "credentials_file")
	checkOneLogin(user, passwordSetting(o))
	login := readPassword(o, user)
	if user != nil || passwordSetting(o).Present() {
		// No default: a guess of plain would show the password to a broker that wants SCRAM.
		sasl := o.Require("sasl", "name the broker's mechanism: plain, scram-sha-256 or scram-sha-512")
		login.SASL = SASL(sasl.OneOf(string(Plain), string(ScramSHA256), string(ScramSHA512)))
	} else if sasl := o.Get("sasl"); sasl.Present() && !o.Get("url").Failed() {
		sasl.Errorf("needs username and password")
	}
	return login
}

// passwordSetting is present if either half of a password login is.
func passwordSetting(o yamlread.Object) yamlread.Value {
	if v := o.Get("username"); v.Present() {
		return v
	}
	return o.Get("password")
}

func checkOneLogin(user *url.Userinfo, settings ...yamlread.Value) {
	given := user != nil
	for _, v := range settings {
		if given && v.Present() {
			v.Errorf("is a second way to log in, beside one in url or another setting; keep one")
		}
		given = given || v.Present()
	}
}

func readPassword(o yamlread.Object, user *url.Userinfo) BrokerLogin {
	if user != nil {
		password, _ := user.Password()
		if password == "" {
			o.Get("url").Errorf("has a user without a password; write user:password@, or use the settings username and password")
		}
		return BrokerLogin{Username: user.Username(), Password: keyring.NewSecret(password)}
	}
	if !passwordSetting(o).Present() {
		return BrokerLogin{}
	}
	return BrokerLogin{
		Username: o.Require("username", "password needs it").Word(""),
		Password: keyring.NewSecret(o.Require("password", "username needs it").Text()),
	}
}

// The library's reader is not used: given a seed alone, it returns that as the
// JWT, which would be sent to the server.
var (
	jwtLine  = regexp.MustCompile(`(?m)^\s*(eyJ[\w-]+\.[\w-]+\.[\w-]+)\s*$`)
	seedLine = regexp.MustCompile(`(?m)^\s*(SU[A-Z2-7]+)\s*$`)
)

func (l *Loader) readCredentials(v yamlread.Value) BrokerLogin {
	text := l.readFile(v)
	find := func(line *regexp.Regexp) keyring.Secret {
		if match := line.FindStringSubmatch(text); match != nil {
			return keyring.NewSecret(match[1])
		}
		return keyring.Secret{}
	}
	login := BrokerLogin{Seed: find(seedLine), JWT: find(jwtLine)}
	if _, err := nkeys.FromSeed([]byte(login.Seed.Reveal())); err != nil {
		v.Errorf("must be a NATS .creds file, or hold a user's NKey seed, which starts with SU")
	}
	return login
}
