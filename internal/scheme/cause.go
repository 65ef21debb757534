package scheme

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/keyring"
)

// A trial is a copy of a verification's inputs, which Explain may change freely. A trial never affects a verdict.
type trial struct {
	scheme  Scheme
	keys    []keyring.Key
	request Request
}

// matches reports whether the signature is correct. It ignores the time window and the keys' dates.
func (t trial) matches(ctx context.Context) bool {
	v := &Verifier{scheme: &t.scheme}
	for _, k := range t.keys {
		if prepared, err := t.scheme.prepareKey(k); err == nil {
			v.keys = append(v.keys, prepared)
		}
	}
	p := Proof{verifier: v, request: t.request}
	t.scheme.Normalize(&p.request)
	err := p.authenticate(ctx)
	rejection, ok := errors.AsType[*Rejection](err)
	return err == nil || ok && rejection.Reason == ExpiredKey
}

func (t trial) withKey(k keyring.Key) trial {
	t.keys = []keyring.Key{k}
	return t
}

// A cause is a common mistake that makes a signature fail.
type cause struct {
	// subject is the input that undo changes. Two causes with the same subject are never tried together.
	subject string
	// topic names the cause in the list of causes that were ruled out. hint is the message if the cause is found.
	topic, hint string
	undo        func(trial) trial
}

func (t trial) causes(arrivedAt string) []cause {
	return slices.Concat(t.secretCauses(), t.bodyCauses(), t.signatureCauses(), t.urlCauses(arrivedAt))
}

func (t trial) secretCauses() []cause {
	var causes []cause
	for _, k := range t.keys {
		secret := k.Secret.Reveal()
		if secret == "" {
			continue
		}
		try := func(topic, text string, format secretFormat, hint string) {
			changed := k
			changed.Secret = keyring.NewSecret(text)
			hint = fmt.Sprintf("the signature matches key %q %s", k.ID, hint)
			causes = append(causes, cause{"secret", topic, hint, func(t trial) trial {
				t.scheme.secret = format
				return t.withKey(changed)
			}})
		}
		const stray, decoding = "quotes or white space around the secret", "a secret decoded or not decoded by mistake"
		format, asText := t.scheme.secret, secretFormat{}
		try(stray, strings.TrimSpace(secret), format, "without the white space around its secret; remove that")
		try(stray, unquote(secret), format, "without the quotes around its secret; remove them")
		try(stray, secret+"\n", asText, "with a newline after its secret; the sender has read one from a file")
		try(stray, `"`+secret+`"`, asText, "with quotes around its secret; the sender has kept them from an env file")

		prefix := format.prefix
		if prefix == "" && strings.HasPrefix(secret, "whsec_") {
			prefix = "whsec_"
		}
		bare := strings.TrimPrefix(secret, prefix)
		try(decoding, secret, asText,
			"if the secret's text is used as it is; the sender does not decode or hash it, as this scheme requires")
		try(decoding, bare, asText,
			"without the prefix "+prefix+" and not decoded; the sender strips the prefix from the secret")
		try(decoding, prefix+bare, asText, "with the prefix "+prefix+" before its secret; paste the whole secret")
		for _, e := range []encoding{encodingBase64, encodingHex} {
			try(decoding, bare, secretFormat{encoding: e},
				"if the secret is "+string(e)+"-decoded first; the sender decodes it, and this scheme does not")
		}
	}
	slices.SortStableFunc(causes, func(a, b cause) int { return strings.Compare(b.topic, a.topic) })
	return causes
}

func (t trial) bodyCauses() []cause {
	const (
		newline = "a final newline added or lost"
		endings = "changed line endings"
		capture = "; capture and forward the body byte for byte"
	)
	var causes []cause
	body := t.request.Body
	try := func(topic string, changed []byte, hint string) {
		causes = append(causes, cause{"body", topic, hint, func(t trial) trial {
			t.request.Body = changed
			return t
		}})
	}
	lf, crlf := []byte("\n"), []byte("\r\n")
	added := "the signature matches without the body's final newline, which was added after signing" + capture
	try(newline, bytes.TrimRight(body, "\r\n"), added)
	try(newline, bytes.TrimSuffix(bytes.TrimSuffix(body, lf), []byte("\r")), added)
	for _, ending := range [][]byte{lf, crlf} {
		try(newline, slices.Concat(body, ending),
			"the signature matches with a final newline on the body, which was lost after signing"+capture)
	}
	unix := bytes.ReplaceAll(body, crlf, lf)
	for _, lines := range [][]byte{unix, bytes.TrimRight(unix, "\n")} {
		try(endings, lines,
			"the signature matches with LF line endings in the body, which became CRLF after signing"+capture)
		try(endings, bytes.ReplaceAll(lines, lf, crlf),
			"the signature matches with CRLF line endings in the body, which became LF after signing"+capture)
	}
	if t.scheme.rewrite == nil {
		for _, form := range rewrite.Reserialisations(body) {
			try("a re-serialised body", form.Body, "the body was re-serialised: the signature matches it as "+form.Name+
				"; something parsed the body and wrote it again, so verify the raw bytes")
		}
	}
	if t.request.Compressed != nil {
		causes = append(causes, cause{"body", "signing before or after gzip",
			"the signature matches on the other side of gzip; " +
				"set the scheme's gzip to say which bytes are signed, inflated or compressed",
			func(t trial) trial {
				t.scheme.signsCompressed = !t.scheme.signsCompressed
				return t
			}})
	}
	return causes
}

func (t trial) signatureCauses() []cause {
	var causes []cause
	try := func(subject, topic, hint string, change func(*Scheme)) {
		causes = append(causes, cause{subject, topic, hint, func(t trial) trial {
			change(&t.scheme)
			return t
		}})
	}
	s := t.scheme
	for _, name := range encodingNames() {
		if e := encoding(name); e != s.encoding {
			hint := fmt.Sprintf("the signature matches when read as %s, but this scheme has %s", e, s.encoding)
			try("encoding", "hex against base64", hint, func(s *Scheme) { s.encoding = e })
		}
	}
	first := s.methods[0]
	if first.prefixes[0] != "" {
		hint := fmt.Sprintf("the signature matches, but lacks its prefix %q", first.prefixes[0])
		try("method", "a missing prefix", hint,
			func(s *Scheme) { s.methods = []method{{first.algorithm, []string{""}}} })
	}
	for _, a := range algorithms() {
		if strings.HasPrefix(a.name, "hmac-") && strings.HasPrefix(first.name, "hmac-") && a.name != first.name {
			hint := fmt.Sprintf("the signature matches as %s, but this scheme has %s", a.name, first.name)
			try("method", "another hash", hint, func(s *Scheme) { s.methods = []method{{a, first.prefixes}} })
		}
	}
	if s.signed.hasBody && len(s.signed.before)+len(s.signed.after) > 0 {
		hint := fmt.Sprintf("the signature matches the body alone, but this scheme signs %q", s.signed.text)
		try("template", "a signature over the body alone", hint,
			func(s *Scheme) { s.signed.before, s.signed.after = nil, nil })
	}
	if s.keyID.header.lines(t.request.Header) != nil {
		for _, k := range t.keys {
			hint := fmt.Sprintf("the signature matches key %q, but %s names another; make the ids agree",
				k.ID, s.keyID.header.shown)
			causes = append(causes, cause{"secret", "a wrong key id", hint, func(t trial) trial {
				t.scheme.keyID = locator{}
				return t.withKey(k)
			}})
		}
	}
	return causes
}

func (t trial) urlCauses(arrivedAt string) []cause {
	if !t.scheme.SignsURL() {
		return nil
	}
	schemes, hosts, paths, queries := []string{"https", "http"}, []string{}, []string{}, []string{""}
	header := t.request.Header
	for _, text := range []string{t.request.URL, arrivedAt} {
		if u, err := url.Parse(text); err == nil {
			path := strings.TrimSuffix(u.EscapedPath(), "/")
			prefixed := strings.TrimSuffix(header.Get("X-Forwarded-Prefix"), "/") + path
			original, _, _ := strings.Cut(header.Get("X-Original-Uri")+header.Get("X-Forwarded-Uri"), "?")
			hosts = append(hosts, u.Host, u.Hostname(), u.Hostname()+":443", header.Get("X-Forwarded-Host"))
			paths = append(paths, path, path+"/", prefixed, prefixed+"/", original)
			queries = append(queries, strings.TrimSuffix("?"+u.RawQuery, "?"))
		}
	}
	candidates := map[string]bool{}
	for _, scheme := range schemes {
		for _, host := range hosts {
			for _, path := range paths {
				for _, query := range queries {
					candidates[scheme+"://"+host+path+query] = true
				}
			}
		}
	}
	var causes []cause
	for _, signedFor := range sortedKeys(candidates) {
		// The URL is untrusted input, so it is quoted.
		hint := fmt.Sprintf("the signature matches the URL %q, not %q; a proxy has changed the URL, "+
			"so set public_url to the one registered with the provider", signedFor, t.request.URL)
		causes = append(causes, cause{"url", "a URL changed by a proxy", hint, func(t trial) trial {
			t.request.URL = signedFor
			return t
		}})
	}
	return causes
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
