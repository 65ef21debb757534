package keys

import (
	"crypto/rand"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// A vault makes and decrypts the data keys, under which the store encrypts payloads. It is a [model.Vault].
type vault struct {
	masters []masterKey
	// lost has the fingerprints of the master keys that an operator has given up.
	lost []string
	// peers are the other running nodes.
	peers []model.Node
}

// Encryption returns what the store needs to know of a configuration. Peers are the other running nodes.
func Encryption(g *spec.Gateway, peers []model.Node) (*model.Encryption, error) {
	masters, err := masterKeysOf(g)
	return &model.Encryption{On: g.EncryptPayloads, Vault: vault{masters, g.LostMasterKeys, peers}}, err
}

// dataKeyBinding keeps an encrypted data key from being moved to another id.
func dataKeyBinding(id int64) []byte { return fmt.Appendf(nil, "postern data key 1\n%d", id) }

func (v vault) seal(k model.DataKey, secret []byte) model.DataKey {
	k.Master = v.masters[0].fingerprint
	k.Encrypted = v.masters[0].aead.Seal(nil, nil, secret, dataKeyBinding(k.ID)) //nolint:gosec // It draws its own nonce.
	return k
}

// NewKey refuses to make a key that a running node could not decrypt.
func (v vault) NewKey(existing []model.DataKey) (model.DataKey, error) {
	var old, lacking []string
	for _, n := range v.peers {
		if n.Payloads == "" {
			old = append(old, n.Name)
		} else if !slices.Contains(n.MasterKeys, v.masters[0].fingerprint) {
			lacking = append(lacking, n.Name)
		}
	}
	crashed := fmt.Sprintf("A node that has crashed counts as running for %s", model.NodeTTL)
	switch {
	case old != nil:
		return model.DataKey{}, refusef("these nodes run an older Postern, and could not read encrypted payloads: %s; "+
			"upgrade them before you set encrypt_payloads. %s", strings.Join(old, ", "), crashed)
	case lacking != nil:
		return model.DataKey{}, refusef("these nodes lack the master key %s, and could not read the payloads that it "+
			"encrypts: %s; add it to their master_key first. %s", v.masters[0].fingerprint, strings.Join(lacking, ", "), crashed)
	}
	k := model.DataKey{ID: 1 + mathrand.Int64N(math.MaxInt64), Number: 1}
	for _, other := range existing {
		k.Number = max(k.Number, other.Number+1)
	}
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // It never fails.
	return v.seal(k, secret), nil
}

// Open is part of [model.Vault].
func (v vault) Open(k model.DataKey) (secret []byte, err error) {
	var held []string
	for _, m := range v.masters {
		// The stored fingerprint only helps with the message, so damage to it does no harm.
		if secret, err = m.aead.Open(nil, nil, k.Encrypted, dataKeyBinding(k.ID)); err == nil {
			return secret, nil
		}
		held = append(held, m.fingerprint)
	}
	problem := "but master_key holds only " + strings.Join(held, " and ") + "; add the right key to master_key"
	switch {
	case slices.Contains(v.lost, k.Master):
		return nil, model.ErrKeyLost
	case held == nil:
		problem = "but master_key is not set; set master_key or master_key_file (in the library, MasterKeys) to that key"
	case slices.Contains(held, k.Master):
		problem = "but their data key is damaged; restore a backup"
	}
	return nil, refusef("the store's payloads are encrypted under the master key %s, %s. "+
		"To give those payloads up for good, set lost_master_keys: [%[1]q]", k.Master, problem)
}

// reseal returns the data keys that were under another master key, and a new one for the payloads to come. Whoever has
// the old master key and an old backup knows the old data keys.
func (v vault) reseal(existing []model.DataKey) (changed []model.DataKey, err error) {
	for _, k := range existing {
		secret, err := v.Open(k)
		switch {
		case err == nil && k.Master != v.masters[0].fingerprint:
			changed = append(changed, v.seal(k, secret))
		case err != nil && !slices.Contains(v.lost, k.Master):
			return nil, err
		}
	}
	if changed == nil {
		return nil, nil
	}
	fresh, err := v.NewKey(existing)
	return append(changed, fresh), err
}
