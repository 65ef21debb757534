package apiproxy

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

// A mistake is a usual reason for a bad signature. Undo changes a trial to what the client would then have signed.
type mistake struct {
	cause string
	undo  func(*trial)
}

func mistakes(t trial, e Explanation, all []spec.API) []mistake {
	return slices.Concat(requestMistakes(t), addressMistakes(t, all), keyMistakes(t, e, all))
}

func requestMistakes(t trial) []mistake {
	body := func(cause string, signed []byte) mistake { return mistake{cause, func(t *trial) { t.body = signed }} }
	target := func(cause, signed string) mistake {
		return mistake{cause, func(t *trial) { t.request.RequestURI = signed }}
	}
	header := func(name, signed string) mistake {
		cause := fmt.Sprintf("the client signed the %s %q, and sent %q", name, signed, t.request.Header.Get(name))
		return mistake{cause, func(t *trial) { t.request.Header.Set(name, signed) }}
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, t.body) // Any other body gives an empty one, which is tried before.
	sent := cmp.Or(t.request.RequestURI, t.request.URL.RequestURI())
	path, _, _ := strings.Cut(sent, "?")
	decoded, _ := url.PathUnescape(sent)
	mediaType, _, _ := strings.Cut(t.request.Header.Get("Content-Type"), ";")
	return []mistake{
		body("the body has gained a final newline since it was signed", bytes.TrimRight(t.body, "\r\n")),
		body("the body has lost its final newline since it was signed", append(slices.Clip(t.body), '\n')),
		body("the client signed an empty body; sign the bytes that are sent", nil),
		body("the client signed the JSON without its white space; sign the bytes that are sent", compact.Bytes()),
		target("the client signed the path without its query", path),
		target("the client signed the decoded path and query; sign them as they are in the request line", decoded),
		header("Content-Type", ""), header("Content-Type", mediaType), header("Content-Type", "application/json"),
		header("Idempotency-Key", ""),
	}
}

func addressMistakes(t trial, all []spec.API) (list []mistake) {
	urls := []string{"https://" + t.request.Host, "http://" + t.request.Host}
	for _, api := range all {
		for _, audience := range []string{api.Guard.Audience, api.Name} {
			cause := fmt.Sprintf("the client signed the audience %q, and this API's is %q", audience, t.config.Audience)
			list = append(list, mistake{cause, func(t *trial) { t.config.Audience = audience }})
		}
		if api.Guard.RFC9421 != nil {
			urls = append(urls, api.Guard.RFC9421.PublicURL)
		}
	}
	if t.config.RFC9421 == nil {
		return list
	}
	for _, signed := range urls {
		cause := fmt.Sprintf("the client signed for %s, and public_url is %s", signed, t.config.RFC9421.PublicURL)
		list = append(list, mistake{cause, func(t *trial) { t.config.RFC9421 = &antireplay.RFC9421{PublicURL: signed} }})
	}
	return list
}

func keyMistakes(t trial, e Explanation, all []spec.API) (list []mistake) {
	key := func(cause string, used keyring.Key) {
		used.ID = e.KeyID
		list = append(list, mistake{cause, func(t *trial) { t.config.Clients = map[string][]keyring.Key{e.Client: {used}} }})
	}
	secret := func(cause, used string) { key(cause, keyring.Key{Secret: keyring.NewSecret(used)}) }
	own := secretOf(t, e)
	fromHex, _ := hex.DecodeString(own) // The guard refuses what is left of a secret that does not decode.
	fromBase64, _ := base64.StdEncoding.DecodeString(own)
	secret("the client's secret has a newline at its end; remove it", own+"\n")
	secret("the client's secret has quotes around it; remove them", `"`+own+`"`)
	secret("our secret has quotes or white space around it; remove them", strings.Trim(own, "\"' \r\n"))
	secret("the client decodes the secret from hex; it must use the text as it is", string(fromHex))
	secret("the client decodes the secret from base64; set encoding: base64 on the key", string(fromBase64))
	secret("the client does not decode the secret; remove encoding: base64", base64.StdEncoding.EncodeToString([]byte(own)))
	for _, api := range all {
		for client, keys := range api.Guard.Clients {
			for _, k := range keys {
				const cause = "the request names key %q, but is signed with key %q of client %q at API %q"
				key(fmt.Sprintf(cause, e.KeyID, k.ID, client, api.Name), k)
			}
		}
	}
	return list
}

func secretOf(t trial, e Explanation) string {
	keys := t.config.Clients[e.Client]
	return keys[slices.IndexFunc(keys, func(k keyring.Key) bool { return k.ID == e.KeyID })].Secret.Reveal()
}

// mistakeInSigning looks for a mistake in how the client put together the text of X-Signature.
func mistakeInSigning(t trial, e Explanation) string {
	signature, _ := hex.DecodeString(t.request.Header.Get("X-Signature")) // Without it, nothing matches.
	method := "\n" + t.request.Method + "\n"
	for _, m := range []struct{ cause, signed string }{
		{"the client signed the text with a line feed at its end; use printf, not echo", e.Signed + "\n"},
		{"the client joined the lines with CR LF; join them with a line feed", strings.ReplaceAll(e.Signed, "\n", "\r\n")},
		{"the client signed the method in lower case", strings.Replace(e.Signed, method, strings.ToLower(method), 1)},
		{"the client left out the empty lines", strings.NewReplacer("\n\n\n", "\n", "\n\n", "\n").Replace(e.Signed)},
		{"the client signed only the body", string(t.body)},
	} {
		mac := hmac.New(sha256.New, []byte(secretOf(t, e)))
		_, _ = mac.Write([]byte(m.signed))
		if hmac.Equal(mac.Sum(nil), signature) {
			return m.cause
		}
	}
	return ""
}
