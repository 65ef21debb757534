package model

import "errors"

// A DataKey encrypts payloads. It is stored encrypted under a master key.
type DataKey struct {
	// ID is random, so that a key which is made after a restore cannot be mistaken for an earlier one.
	ID int64
	// Number is highest for the key that encrypts new payloads.
	Number    int64
	Encrypted []byte
	// Master is the fingerprint of the master key.
	Master string
}

// Encryption is what a configuration says about the encryption of payloads.
type Encryption struct {
	// On is set if new payloads are encrypted. Old ones are decrypted in any case.
	On    bool
	Vault Vault
}

// A Vault holds the master keys of a configuration. Its errors tell an operator what to do.
type Vault interface {
	// NewKey makes the data key that follows the existing ones.
	NewKey(existing []DataKey) (DataKey, error)
	// Open decrypts a data key.
	Open(DataKey) ([]byte, error)
}

// ErrKeyLost is the error for a data key that cannot be decrypted, and that an operator has given up.
var ErrKeyLost = errors.New("its master key is lost")

// Conversion says how far the rows have been encrypted that were stored in plain text.
type Conversion struct {
	// Done is set once the store holds no plain text.
	Done    bool `json:"done"`
	Percent int  `json:"percent"`
}

// ResealedPayloads is among the details of a reseal that has changed the data keys.
const ResealedPayloads = "the data keys of the payloads"

// UndecryptableRejection is the error for a kept rejection whose request cannot be read.
const UndecryptableRejection Refusal = "the rejected request cannot be decrypted; it is damaged, or its master key is lost"
