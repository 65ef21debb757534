package config

import (
	"strings"

	"github.com/postern/postern/internal/yamlread"
)

// A secretSetting is a setting such as password, or its twin that names a file, such as password_file.
type secretSetting struct {
	// Value is the one of the two that is present. If neither is, it is the first.
	yamlread.Value
	read func(yamlread.Value) string
}

func (l *Loader) secret(o yamlread.Object, name string) secretSetting {
	inline, file := o.Get(name), o.Get(name+"_file")
	if !file.Present() {
		return secretSetting{inline, yamlread.Value.Text}
	}
	if inline.Present() {
		file.Errorf("cannot be used together with %s; keep one", name)
	}
	return secretSetting{file, l.readFile}
}

// requireSecret is like secret, but records an error with the given advice if neither setting is present.
func (l *Loader) requireSecret(o yamlread.Object, name, advice string) secretSetting {
	s := l.secret(o, name)
	if !s.Present() {
		o.Require(name, advice)
	}
	return s
}

// urlSetting returns the one of url and url_file that is present, or else url. It is for messages about the URL.
func urlSetting(o yamlread.Object) yamlread.Value {
	if file := o.Get("url_file"); file.Present() {
		return file
	}
	return o.Get("url")
}

// text returns the secret as it is written, or "" if it is absent.
func (s secretSetting) text() string { return s.read(s.Value) }

// word is like text, but trims white space.
func (s secretSetting) word() string { return strings.TrimSpace(s.text()) }

// severalLines is the problem of a token or a key that has a comment, or a second secret, beside it.
const severalLines = "has several lines; it must hold one secret, and nothing else"

func hasSeveralLines(secret string) bool { return strings.ContainsAny(secret, "\r\n") }

// line is like word, for a secret that cannot work with a line break in it.
func (s secretSetting) line() string {
	secret := s.word()
	if hasSeveralLines(secret) {
		s.Errorf(severalLines)
	}
	return secret
}

// token is like line, but only warns, because released versions start with such a token.
func (s secretSetting) token() string {
	secret := s.word()
	if hasSeveralLines(secret) {
		s.Warnf(severalLines + ". No request can send this token")
	}
	return secret
}

// items returns the members of a list of secrets. Any other value that is present is a list of one.
func (s secretSetting) items() (items []secretSetting) {
	if s.Blank() {
		return []secretSetting{s}
	}
	for _, item := range s.List() {
		items = append(items, secretSetting{item, s.read})
	}
	return items
}
