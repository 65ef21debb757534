// Package signing signs what Postern sends, as Standard Webhooks.
package signing

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/postern/postern/keyring"
)

// Keys hold decoded secrets. A receiver that has any one of them can verify.
type Keys []keyring.Secret

// Advice tells a user how to make a secret.
const Advice = `make one with: echo "whsec_$(openssl rand -base64 32)"`

// ParseKey decodes a secret. Its errors follow the name of the setting, and quote nothing.
func ParseKey(text string) (keyring.Secret, error) {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(text, "whsec_"), "="))
	switch {
	case strings.HasPrefix(text, "v1,"):
		err = errors.New(`starts with "v1,", which belongs to signatures; keep only the part from whsec_ on`)
	case strings.ContainsAny(text, `"'`):
		err = errors.New("still has its quotes; remove them")
	case err != nil || len(key) == 0:
		err = errors.New("must be whsec_ followed by base64; " + Advice)
	}
	return keyring.NewSecret(string(key)), err
}

// Warning says what is wrong with a decoded key that is weak. It is empty for any other key.
func Warning(key keyring.Secret) string {
	if len(key.Reveal()) < 24 {
		return "holds fewer than the 24 bytes that Standard Webhooks asks for; " + Advice
	}
	return ""
}

// Sign returns the value of webhook-signature, which is empty without keys.
func (keys Keys) Sign(id, timestamp string, body []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, []byte(key.Reveal()))
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}
