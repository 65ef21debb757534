package rejections

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
)

const removed = scheme.Removed

// scrub returns what is kept of a request, apart from its body. A header that the scheme does not read is kept too,
// unless it looks like a credential, because the source may have the wrong scheme.
func scrub(r ingress.Rejected) model.Rejection {
	verifier := r.Source.Verifier
	header := make(http.Header, len(r.Request.Header))
	for name, values := range r.Request.Header {
		header[name] = values
		if mayHoldCredential(name) && !verifier.Scheme().ReadsHeader(&r.Request, name) {
			header[name] = []string{removed}
		}
	}
	if path, query, ok := strings.Cut(header.Get(scheme.TargetHeader), "?"); ok && isUnsigned(r) {
		header.Set(scheme.TargetHeader, path+"?"+withoutCredentials(query))
	}
	var wire bytes.Buffer
	_ = header.Write(&wire) // A buffer cannot fail.
	address := r.Request.URL
	if path, query, hasQuery := strings.Cut(address, "?"); hasQuery {
		address = path + "?" + cmp.Or(verifier.NeededQuery(query), removed)
	}
	return model.Rejection{
		ReceivedAt: r.Request.At, Sender: r.Sender.String(), TraceID: r.TraceID,
		Reason: string(r.Reason), Detail: r.Detail, ExpiredKey: r.ExpiredKeyID(),
		URL: address, Header: wire.Bytes(), BodyBytes: len(r.Request.Body),
	}
}

// isUnsigned reports whether a request has no signature, and so may be meant for another source. A signed one keeps
// its query, so that it can be recovered.
func isUnsigned(r ingress.Rejected) bool {
	return slices.Contains([]scheme.Reason{scheme.MissingHeader, scheme.MalformedSignature, scheme.MalformedBody}, r.Reason)
}

// scrubQuery removes credentials from the body of a GET that has no signature.
func scrubQuery(r ingress.Rejected, query []byte) []byte {
	if !r.Request.FromQuery() || !isUnsigned(r) {
		return query
	}
	return []byte(withoutCredentials(string(query)))
}

// withoutCredentials removes the values of the parameters that look like credentials.
func withoutCredentials(query string) string {
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		if name, _, _ := strings.Cut(parameter, "="); mayHoldCredential(name) {
			parameters[i] = name + "=" + removed
		}
	}
	return strings.Join(parameters, "&")
}

// removeTokens takes the static tokens of all sources out of requests that had them in a wrong place, or were sent to a
// wrong source. The search does not take constant time, so it must not run while a sender waits for the answer.
func removeTokens(requests []model.Rejection, sources map[string]*spec.Source) {
	for _, source := range sources {
		for _, token := range source.Verifier.Tokens() {
			for _, spelling := range slices.Compact([]string{token, url.QueryEscape(token), strings.ReplaceAll(token, "/", `\/`)}) {
				for i := range requests {
					r := &requests[i]
					r.URL = strings.ReplaceAll(r.URL, spelling, removed)
					r.Header, r.Body = without(r.Header, spelling), without(r.Body, spelling)
				}
			}
		}
	}
}

// without copies the text only if it holds the token.
func without(text []byte, token string) []byte {
	if !bytes.Contains(text, []byte(token)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(token), []byte(removed))
}

func mayHoldCredential(name string) bool {
	name = strings.ToLower(name)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	}
	switch {
	case has("secret", "token", "pass", "cookie", "credential", "verif-hash"):
		return true
	case has("signature", "hmac", "idempotency", "key-id", "keyid"):
		return false
	case has("auth", "key", "session", "jwt", "assertion", "oidc", "cert"):
		return true
	}
	// These repeat a URL, whose query may hold a credential.
	return has("referer", "-uri", "-url", "original-path")
}
