package rejections

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
)

// removed replaces a credential.
const removed = "[removed]"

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
	var wire bytes.Buffer
	_ = header.Write(&wire) // A buffer cannot fail.
	url := r.Request.URL
	if path, query, hasQuery := strings.Cut(url, "?"); hasQuery {
		url = path + "?" + cmp.Or(verifier.NeededQuery(query), removed)
	}
	return model.Rejection{
		ReceivedAt: r.Request.At, Sender: r.Sender.String(), TraceID: r.TraceID,
		Reason: string(r.Reason), Detail: r.Detail, ExpiredKey: r.ExpiredKeyID(),
		URL: url, Header: wire.Bytes(), BodyBytes: len(r.Request.Body),
	}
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
