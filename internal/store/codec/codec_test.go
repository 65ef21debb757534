package codec

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"
	"unicode/utf8"
)

func testKey() *Key { return NewKey(7, bytes.Repeat([]byte("k"), KeyBytes)) }

// findTestKey returns a fresh key, as another node would have it.
func findTestKey(id int64) (*Key, error) {
	if id != 7 {
		return nil, ErrDamaged
	}
	return testKey(), nil
}

func encode(t *testing.T, key *Key, at Cell, value string) []byte {
	t.Helper()
	stored, err := Encode(key, at, []byte(value))
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func FuzzRoundTrip(f *testing.F) {
	for _, value := range []string{"", "a", mark, plainMark, plainMark + "a", encryptedMark + "a", "\x00\xff"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, at := range []Cell{PayloadBody.At(1), AttemptError.At(1, 2, 3)} {
			for _, key := range []*Key{nil, testKey()} {
				stored := encode(t, key, at, value)
				if got, err := Decode(findTestKey, at, stored); err != nil || string(got) != value {
					t.Errorf("%q came back as %q, %v", value, got, err)
				}
				if want := key != nil && value != ""; IsEncrypted(stored) != want {
					t.Errorf("%q is stored as %q", value, stored)
				}
				if IsEncrypted(stored) && at.column.IsText && (!utf8.Valid(stored) || bytes.Contains(stored, []byte{0})) {
					t.Errorf("a column of text cannot hold %q", stored)
				}
			}
		}
	})
}

func TestValueIsBoundToItsCell(t *testing.T) {
	for _, cells := range [][2]Cell{
		{PayloadBody.At(1), PayloadBody.At(2)},
		{PayloadBody.At(1), RejectionBody.At(1)},
		{VariantBody.At(1, 2), VariantBody.At(2, 1)},
		{AttemptError.At(1, 2, 3), AttemptResponse.At(1, 2, 3)},
		{AttemptError.At(1, 2, 3), AttemptError.At(1, 2, 4)},
		{RejectionBody.At(1).With("a"), RejectionBody.At(1).With("b")},
	} {
		if got, err := Decode(findTestKey, cells[1], encode(t, testKey(), cells[0], "text")); !errors.Is(err, ErrDamaged) {
			t.Errorf("moved from %v to %v, it gives %q, %v", cells[0], cells[1], got, err)
		}
	}
}

func TestEveryChangeIsNoticed(t *testing.T) {
	at := PayloadBody.At(1)
	stored := encode(t, testKey(), at, "text")
	if len(stored) != Overhead+len("text") {
		t.Errorf("it takes %d bytes", len(stored))
	}
	for i := len(encryptedMark); i < len(stored); i++ {
		changed := bytes.Clone(stored)
		changed[i] ^= 1
		for _, damaged := range [][]byte{changed, stored[:i]} {
			if got, err := Decode(findTestKey, at, damaged); !errors.Is(err, ErrDamaged) {
				t.Errorf("damage at byte %d gives %q, %v", i, got, err)
			}
		}
	}
}

func TestSubkeyIsRenewed(t *testing.T) {
	key, at := testKey(), PayloadBody.At(1)
	saltOf := func() string { return string(encode(t, key, at, "text")[len(encryptedMark)+idBytes:][:len(salt{})]) }
	first := saltOf()
	if saltOf() != first {
		t.Error("each value gets a subkey of its own")
	}
	key.writing.Load().uses.Store(maxUses)
	if saltOf() == first {
		t.Error("a subkey is used beyond its limit")
	}
}

// This value was made with Node's crypto module. Stores hold such values, so it must never change.
func TestStoredFormat(t *testing.T) {
	stored, _ := hex.DecodeString("1f505345414c3165000000000000000773616c7473616c74" +
		"6e6f6e63656e6f6e636531320ab66a914478e8435ce7869d7f96835e43e300bc")
	if got, err := Decode(findTestKey, VariantBody.At(5, 6), stored); err != nil || string(got) != "paid" {
		t.Errorf("got %q, %v", got, err)
	}
}
