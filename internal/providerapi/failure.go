package providerapi

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/scheme/lookup"
)

// A Failure is a request that has brought no usable answer. Its text holds no credential.
type Failure struct {
	Verdict lookup.Verdict
	// Status is the answer's HTTP status, or 0.
	Status int
	// RetryAfter is the wait that the API asks for, or 0.
	RetryAfter time.Duration
	text       string
	// isPage is set if the answer has a body that is not JSON, as a web server's own error page does.
	isPage bool
}

func (f *Failure) Error() string { return f.text }

// IsFailure reports whether err is a [*Failure] with one of the verdicts.
func IsFailure(err error, verdicts ...lookup.Verdict) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && slices.Contains(verdicts, f.Verdict)
}

func (x *exchange) failure(call fmt.Stringer, verdict lookup.Verdict, reason string) *Failure {
	return &Failure{Verdict: verdict, text: fmt.Sprintf("%s: %s", call, x.redact(reason))}
}

// explain says what an answer means. An API that refuses a key may repeat a part of it, so that body is never quoted.
func (x *exchange) explain(verdict lookup.Verdict, status int, body []byte) string {
	switch {
	case verdict == lookup.Denied:
		return fmt.Sprintf("the API key is wrong, or lacks a permission (answered %d); check %s", status, x.settings())
	case verdict == lookup.Throttled:
		return "the API wants fewer requests (answered 429); lower lookup.rate if this goes on"
	case status/100 == 3:
		return fmt.Sprintf("the API redirects (answered %d), and Postern follows no redirect; check lookup.url", status)
	case verdict == lookup.Down && status/100 == 2:
		return fmt.Sprintf("the answer is not JSON (answered %d); check lookup.url", status)
	case verdict == lookup.Unusable:
		return fmt.Sprintf("the API refused the request (answered %d) %s", status, x.excerpt(body))
	}
	return fmt.Sprintf("answered %d %s", status, http.StatusText(status))
}

func (x *exchange) settings() string {
	names := "lookup.api_key"
	if x.API.Needs("api_secret") {
		names += " and lookup.api_secret"
	}
	if x.API.Needs("account") {
		names += ", and the source's account"
	}
	return names
}

// longWord is anything that could be a credential, a signature, or an encoding of one that redact does not know.
var longWord = regexp.MustCompile(`[^\s"',:{}\[\]]{20,}`)

// excerpt returns the start of an error's body, which often names the cause.
func (x *exchange) excerpt(body []byte) string {
	const longest = 160
	text := longWord.ReplaceAllString(x.redact(string(body)), "…")
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

// redact removes the credentials from a text, because an error may repeat the request.
func (x *exchange) redact(text string) string {
	var forms []string
	secrets := []string{x.access.Key.Reveal(), x.access.Secret.Reveal(), x.bearer, x.login}
	for _, secret := range secrets {
		if secret != "" {
			inBase64, inJSON := base64.RawStdEncoding.EncodeToString([]byte(secret)), strings.ReplaceAll(secret, "/", `\/`)
			forms = append(forms, secret, url.QueryEscape(secret), url.PathEscape(secret), inBase64, inJSON)
		}
	}
	// One form may be the start of another, whose rest would then be left in the text.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, "[secret]")
	}
	return httpclient.RemoveBase64(text, "[secret]", secrets...)
}
