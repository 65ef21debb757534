// Package keyring holds the keys that signatures are checked with: shared
// secrets, public keys, and the times between which each is valid.
//
// It reads no files and opens no connections. A [KeySet] is given the function
// that fetches it.
package keyring

import (
	"log/slog"
	"time"
)

// A Secret is key material that cannot be printed or logged by accident. The
// zero Secret is empty.
type Secret struct {
	// A closure, because fmt ignores String on unexported fields and would
	// print their contents.
	reveal func() string
}

// NewSecret wraps a secret in the form that its provider shows.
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

// A Key is one way for a sender to prove itself. Exactly one of Secret,
// PublicKey and Set must be given.
type Key struct {
	// ID names the key in logs and metrics, and in requests where the scheme
	// lets the sender choose a key.
	ID string

	Secret Secret
	// PublicKey is text in any form that [ParsePublicKeys] reads.
	PublicKey string
	Set       *KeySet

	// Algorithm binds the key to one of RFC 9421's, such as "rsa-pss-sha512".
	// Only RSA keys need it. For a provider's key, the scheme decides instead.
	Algorithm string

	// The key is valid from NotBefore to NotAfter, both included. A zero time
	// sets no limit.
	NotBefore, NotAfter time.Time

	// Group sets apart keys that stay in use side by side, such as a Stripe
	// account's secret and its Connect secret. A gateway takes a key to replace
	// only the older keys of its own group. Verification does not depend on it.
	Group string
}

// ActiveAt reports whether the key is valid at t.
func (k Key) ActiveAt(t time.Time) bool {
	return !t.Before(k.NotBefore) && (k.NotAfter.IsZero() || !t.After(k.NotAfter))
}
