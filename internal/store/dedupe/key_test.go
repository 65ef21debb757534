package dedupe_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/postern/postern/internal/store/dedupe"
)

// Keys and ids are stored for ever. The wanted values were computed with Python's hashlib and base64.
func TestStoredForm(t *testing.T) {
	key := dedupe.Hash(dedupe.Identity, []byte("0123456789abcdef"), bytes.Repeat([]byte{7}, 32))
	derived := key.Derive([]byte("retired"))
	for want, got := range map[string]dedupe.Key{
		"msg_vcv6204bbh8hhndwbmse5mx9sw": key,
		"msg_8y53pmwkpj551yyqx9fhxajwgr": derived,
	} {
		if id := dedupe.FormatID(got[:]); id != want {
			t.Errorf("got the id %s, want %s", id, want)
		}
		if parsed, ok := dedupe.ParseID(want); !ok || parsed != got {
			t.Errorf("ParseID(%s) = %x, %t; want %x", want, parsed, ok, got)
		}
	}
}

func TestEachEventHasOneID(t *testing.T) {
	id := dedupe.FormatID(make([]byte, 16))
	// The last one differs only in bits that the key does not have.
	for _, other := range []string{"", id[4:], strings.ToUpper(id), id + "0", id[:len(id)-2], id[:len(id)-1] + "1"} {
		if key, ok := dedupe.ParseID(other); ok {
			t.Errorf("ParseID(%q) = %x, want no key", other, key)
		}
	}
}
