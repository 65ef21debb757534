package spec

import (
	"strings"
	"time"
	"unicode"

	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/keyring"
)

// A Lookup says how a source asks its provider's API, which the source's scheme describes.
type Lookup struct {
	// Access lacks the account, which is in the source's Policy.
	lookup.Access
	// Confirm is set if the API must agree before a payment is announced.
	Confirm bool
	// Interval is the time between two requests, for all nodes together.
	Interval time.Duration
	Timeout  time.Duration
}

// maxLookupTimeout limits how long one request can hold up a lookup.
const maxLookupTimeout = time.Minute

// DefaultLookup returns the settings that suit an API, without credentials.
func DefaultLookup(api *lookup.API) *Lookup {
	return &Lookup{Access: lookup.Access{URL: api.URL}, Confirm: true, Interval: api.Interval, Timeout: 10 * time.Second}
}

// Access returns where and as whom a source that has a Lookup asks.
func (s *Source) Access() lookup.Access {
	access := s.Lookup.Access
	access.Account = s.Policy.Account
	return access
}

// lookup checks that a source has all that its provider's API needs.
func (c checker) lookup(s *Source) {
	api, at := s.Scheme.API, c.at("lookup")
	if s.Lookup == nil {
		if s.Scheme.OnlyHints() {
			at.refusef(`is missing; this provider's callbacks do not prove the money, so Postern must ask its API: ` +
				`add lookup: {api_key: "${API_KEY}"}`)
		}
		return
	}
	if !s.Scheme.HasPayments() {
		at.refusef("needs payments, and this source describes none; add a payment block %s", c.fields())
	}
	at.at("api_key").credential(s.Lookup.Key, api.Needs("api_key"))
	at.at("api_secret").credential(s.Lookup.Secret, api.Needs("api_secret"))
	switch account := s.Policy.Account; {
	case account == "" && api.Needs("account") && !s.Scheme.NamesAccount() && !s.Scheme.SignsAccount():
		c.at("account").refusef("is missing; the provider's API needs the public id of your shop or merchant account")
	case account != "" && !lookup.IsAccount(account):
		c.at("account").refusef("must be the provider's id of your account, without spaces or slashes")
	}
	at.at("url").apiURL(s.Lookup, api)
	if s.Lookup.Timeout <= 0 || s.Lookup.Timeout > maxLookupTimeout {
		at.at("timeout").refusef("must be positive, and at most 1m")
	}
	if s.Lookup.Interval < time.Millisecond {
		at.at("rate").refusef("must be positive, and at most 1000 a second")
	}
	if !s.Lookup.Confirm && s.Scheme.OnlyHints() {
		at.at("confirm").warnf("has no effect: only this provider's API can say that a payment is paid")
	}
}

func (c checker) credential(secret keyring.Secret, needed bool) {
	switch text := secret.Reveal(); {
	case text == "" && needed:
		c.refusef("is missing; the provider's API needs it")
	case text == "":
	case !needed:
		c.warnf("has no effect: the provider's API does not need it")
	case strings.ContainsFunc(text, unicode.IsSpace):
		c.refusef("holds a space or a line break; give the key alone, without a word such as Bearer")
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		c.refusef("holds a character that is not plain ASCII, perhaps an invisible one; copy the key again")
	case strings.Trim(text, `"'`) != text:
		c.warnf("starts or ends with a quote, which is probably not a part of it")
	}
}

func (c checker) apiURL(l *Lookup, api *lookup.API) {
	if l.URL == nil {
		c.refusef("is missing; give the address of your server, such as https://btcpay.example")
		return
	}
	if l.URL.Scheme == "http" && !IsLoopback(l.URL.Hostname()) {
		c.warnf("is not https, so others on the network can read the API key and forge answers")
	}
	for _, r := range api.Requests {
		if l.URL.Path != "" && strings.HasPrefix(r.Path(), l.URL.Path+"/") {
			c.refusef("ends in a path that Postern adds itself; give only the scheme and the host")
			return
		}
	}
}
