package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Digest returns a short name for what an operator is shown. A change that carries it is made only if the digest is
// still the same.
func Digest(shown []byte) string {
	sum := sha256.Sum256(shown)
	return hex.EncodeToString(sum[:12])
}

// PaymentChanged refuses a decision about a payment that is no longer as the operator saw it.
const PaymentChanged = Refusal("nothing was changed, because the payment has changed since it was shown; " +
	"look at it as it is now, and decide again")

// Digest covers what an operator's decision rests on: the outcome, the review, the order, the amounts and any conflict.
// A repeated callback or lookup that tells nothing new does not change it.
func (m *Money) Digest() string {
	d := m.Data
	d.Source, d.Provider, d.Version, d.Via, d.Event = "", "", 0, "", ""
	facts, _ := json.Marshal(d) //nolint:errchkjson // Strings and numbers always encode.
	return Digest(append(facts, m.Conflict...))
}

// Digest is that of the payment's money. For another object, it covers the status.
func (p Payment) Digest() string {
	if p.Money != nil {
		return p.Money.Digest()
	}
	return Digest(fmt.Appendf(nil, "%d %q %t", p.Cursor, p.Status, p.State == PaymentFinal))
}
