package record_test

import (
	"testing"

	"github.com/postern/postern/internal/store/record"
)

// These numbers are stored. The wanted values were computed with Python's zlib and hashlib.
func TestStoredForm(t *testing.T) {
	if got, want := record.Checksum([]byte("id"), "ab", "", "c"), int64(5912579538); got != want {
		t.Errorf("Checksum = %d, want %d", got, want)
	}
	if got, want := record.PrunedBodyCheck([]byte("id"), []byte("body")), int64(-3122606008183095321); got != want {
		t.Errorf("PrunedBodyCheck = %d, want %d", got, want)
	}
}
