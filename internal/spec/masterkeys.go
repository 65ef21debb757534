package spec

import "regexp"

var masterFingerprint = regexp.MustCompile(`^[0-9a-f]{12}$`)

func (c checker) masterKeys(g *Gateway) {
	for i, secret := range g.MasterKeys {
		if _, err := DecodeMasterKey(secret); err != nil {
			c.at("master_key").item(i, "").refusef("%v", err)
		}
	}
	if g.EncryptPayloads && len(g.MasterKeys) == 0 {
		c.at("encrypt_payloads").refusef(`needs a master key; make one with "openssl rand -base64 32", and set master_key_file`)
	}
	for i, fingerprint := range g.LostMasterKeys {
		if !masterFingerprint.MatchString(fingerprint) {
			c.at("lost_master_keys").item(i, "").refusef("must be the 12 characters that the error at start-up names, not a key")
		}
	}
}
