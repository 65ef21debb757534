package httpclient

import (
	"encoding/base64"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/postern/postern/internal/spec"
)

// credentials are the texts that must not be stored or shown. A service may repeat them: debug pages and error
// messages often list the request's headers.
type credentials []string

const (
	removed = "[removed]"
	// Any piece of a credential with this many bytes is removed, as a service may shorten what it repeats. A credential
	// that is shorter is removed only where it stands as a word, because it also matches parts of ordinary words.
	pieceBytes = 8
)

func credentialsOf(e spec.Endpoint) (all credentials) {
	for _, h := range e.Auth.Headers {
		all = all.with(h.Value.Reveal())
	}
	if e.Auth.OAuth2 != nil {
		all = all.with(e.Auth.OAuth2.ClientSecret.Reveal())
	}
	if u := spec.ParseHTTPURL(e.URL); u != nil && u.User != nil {
		password, _ := u.User.Password()
		all = all.with("Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	return all
}

// with returns a list that also has these header values. It does not change c.
func (c credentials) with(values ...string) credentials {
	c = slices.Clip(c)
	for _, value := range values {
		switch scheme, rest, _ := strings.Cut(value, " "); {
		case strings.EqualFold(scheme, "Bearer"):
			c = append(c, rest, unescape(rest))
		case strings.EqualFold(scheme, "Basic"):
			login, _ := base64.StdEncoding.DecodeString(rest)
			user, password, _ := strings.Cut(string(login), ":")
			if password == "" {
				password = user
			}
			c = append(c, rest, password)
		default:
			c = append(c, value, unescape(value), rest)
		}
	}
	return slices.Compact(c)
}

// remove returns text without the credentials, also where JSON, HTML or a URL has escaped them, or base64 holds them.
func (c credentials) remove(text string) string {
	if len(c) == 0 {
		return text
	}
	plain := unescape(text)
	if masked := c.mask(plain); masked != plain || plain == text {
		return masked
	}
	return c.mask(text)
}

func (c credentials) mask(text string) string { return c.maskPlain(c.maskBase64(text, removed)) }

// RemoveBase64 replaces with a mark each run of base64 that holds one of the secrets, or a piece of one.
func RemoveBase64(text, mark string, secrets ...string) string {
	return credentials(secrets).maskBase64(text, mark)
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/_-]{8,}={0,2}`)

func (c credentials) maskBase64(text, mark string) string {
	return base64Run.ReplaceAllStringFunc(text, func(run string) string {
		digits := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(run)
		// The run may begin with other characters, such as those of a path.
		for start := range 4 {
			decoded, _ := base64.RawStdEncoding.DecodeString(digits[start:]) // A last digit may be left over.
			if c.isIn(string(decoded)) {
				return mark
			}
		}
		return run
	})
}

// isIn looks for a short credential only in what is text, because random bytes often hold one by chance.
func (c credentials) isIn(decoded string) bool {
	if strings.ContainsFunc(decoded, func(r rune) bool { return r < ' ' || r > '~' }) {
		c = slices.DeleteFunc(slices.Clone(c), func(secret string) bool { return len(secret) < pieceBytes })
	}
	return c.maskPlain(decoded) != decoded
}

func (c credentials) maskPlain(text string) string {
	hidden := make([]bool, len(text))
	for _, secret := range c {
		size := min(len(secret), pieceBytes)
		for i := 0; i+size <= len(text); i++ {
			if strings.Contains(secret, text[i:i+size]) && (size == pieceBytes || isWord(text, i, i+size)) {
				for j := range size {
					hidden[i+j] = true
				}
			}
		}
	}
	var out strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(removed)
		}
	}
	return out.String()
}

// isWord reports whether text[start:end] has no letter or digit beside it.
func isWord(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	return !unicode.In(before, unicode.Letter, unicode.Digit) && !unicode.In(after, unicode.Letter, unicode.Digit)
}

var escape = regexp.MustCompile(`\\u00[2-7][[:xdigit:]]|%[2-7][[:xdigit:]]|\\[\\/"']|&#?\w+;`)

// unescape undoes the escapes of printable ASCII in JSON, URLs and HTML. No decoder of one of these reads a mixture.
func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(match string) string {
		switch {
		case match[0] == '&':
			return html.UnescapeString(match)
		case len(match) == 2:
			return match[1:]
		}
		code, _ := strconv.ParseUint(match[len(match)-2:], 16, 8)
		return string(rune(code))
	})
}
