package dedupe

import (
	"encoding/binary"
	"testing"
)

func TestAFullFilterRulesOutMostUnknownKeys(t *testing.T) {
	const tried = 20_000
	keyOf := func(n int) Key { return Hash(Identity, nil, binary.AppendVarint(nil, int64(n))) }
	f := newFilter(0)
	for f.room > 0 {
		f.add(keyOf(f.room))
	}
	if f.lacks(keyOf(-1)) {
		t.Error("the filter rules out a key before it is loaded")
	}
	f.loaded = shards
	doubted := 0
	for n := 1; n <= tried; n++ {
		if f.lacks(keyOf(n)) {
			t.Fatalf("the filter lacks key %d", n)
		}
		if !f.lacks(keyOf(-n)) {
			doubted++
		}
	}
	if doubted > tried/50 {
		t.Errorf("%d of %d unknown keys must be looked up, want at most 2%%", doubted, tried)
	}
}
