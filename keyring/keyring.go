// Package keyring holds the keys that verify signatures: shared secrets and public keys, with their validity dates.
//
// It reads no files and opens no connections. You give a [KeySet] the function that fetches its keys.
package keyring

import (
	"log/slog"
	"time"
)

// A Secret is key material that cannot be printed or logged by accident. The zero Secret is empty.
type Secret struct {
	// This is a closure because fmt ignores the String method of an unexported field, and would print its contents.
	reveal func() string
}

// NewSecret wraps a secret. Give the text exactly as the provider shows it.
func NewSecret(text string) Secret {
	return Secret{reveal: func() string { return text }}
}

// Reveal returns the secret itself.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

const hidden = "[secret]"

// String hides the secret from fmt.
func (Secret) String() string { return hidden }

// LogValue hides the secret from slog.
func (Secret) LogValue() slog.Value { return slog.StringValue(hidden) }

// A Key verifies a sender's signatures. Set exactly one of Secret, PublicKey and Set.
type Key struct {
	// ID names the key in logs and metrics. In some schemes, a request also selects its key by this id.
	ID string

	Secret Secret
	// PublicKey is text in any form that [ParsePublicKeys] reads.
	PublicKey string
	Set       *KeySet

	// Algorithm is the key's RFC 9421 algorithm, such as "rsa-pss-sha512". Only RSA keys need it. It is ignored for a
	// provider's key, whose algorithm comes from the scheme.
	Algorithm string

	// The key is valid from NotBefore to NotAfter, both included. A zero time sets no limit.
	NotBefore, NotAfter time.Time

	// Group separates keys that stay in use side by side, such as a Stripe account's secret and its Connect secret. A
	// gateway assumes that a key replaces only the older keys of the same group. Group does not affect verification.
	Group string
}

// ActiveAt reports whether the key is valid at t.
func (k Key) ActiveAt(t time.Time) bool {
	return !t.Before(k.NotBefore) && (k.NotAfter.IsZero() || !t.After(k.NotAfter))
}
