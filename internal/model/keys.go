package model

import (
	"encoding/hex"
	"strings"
	"time"
)

// A KeyOwner is the source or API client that a key belongs to. The values are stored.
type KeyOwner string

const sourceOwner, clientOwner = "source:", "api:"

// SourceOwner returns the owner of a source's keys. It comes from the source's salt, so a rename does not change it.
func SourceOwner(salt []byte) KeyOwner { return KeyOwner(sourceOwner + hex.EncodeToString(salt)) }

// ClientOwner returns the owner of an API client's keys.
func ClientOwner(api, client string) KeyOwner { return KeyOwner(clientOwner + api + "/" + client) }

// Client returns the names that were given to ClientOwner. They are empty for a source.
func (o KeyOwner) Client() (api, client string) {
	if names, ok := strings.CutPrefix(string(o), clientOwner); ok {
		api, client, _ = strings.Cut(names, "/")
	}
	return api, client
}

// A KeyRef names a key.
type KeyRef struct {
	Owner KeyOwner
	ID    string
}

// A KeyRow is a stored key. For a key from the configuration file, it holds only the dates that operators have set.
type KeyRow struct {
	KeyRef
	Fingerprint string
	Stored      bool
	// Encrypted is the key, encrypted under the master key whose fingerprint is Master.
	Encrypted []byte
	Master    string
	// Group is set only for a stored key.
	Group string

	NotBefore, NotAfter, RotatedAt, RetiredAt time.Time
	// EndLimit is an end that an operator chose for a key that is rotated out. Neither a later rotation nor undoing one
	// moves NotAfter past it. It is zero if only rotations have ended the key.
	EndLimit time.Time
}

// A KeyUse counts the new events that a key has signed.
type KeyUse struct {
	Events              int64
	FirstUsed, LastUsed time.Time
	// FirstSeen is when the store learnt of the key.
	FirstSeen time.Time
	// LastRefused is when a genuine request was last refused because the key was outside its dates.
	LastRefused time.Time
}

// A KeySnapshot is all that the store knows about keys.
type KeySnapshot struct {
	// Revision rises with each change to Rows.
	Revision int64
	Rows     []KeyRow
	Uses     map[KeyRef]KeyUse
	// Unrecovered counts the kept rejections that name each key as their ExpiredKey.
	Unrecovered map[KeyRef]int64
	// Sources has the name of every source.
	Sources  map[KeyOwner]string
	DataKeys []DataKey
}

// A KeyChange holds the rows to add or replace, and the detail of the change's audit record.
type KeyChange struct {
	Rows     []KeyRow
	DataKeys []DataKey
	Detail   string
}

// A KeyCheck checks a configuration's keys against the stored keys. Its methods are called inside the transaction that
// records the configuration, perhaps more than once.
type KeyCheck interface {
	// Refs names the configuration's keys. It is given the owner of each source.
	Refs(owners map[string]KeyOwner) []KeyRef
	// Check refuses the whole configuration by returning an error.
	Check(KeySnapshot) error
}
