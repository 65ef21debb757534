package rejections

import (
	"testing"
	"time"
)

func TestSourceWithRoomDoesNotWaitForAFlood(t *testing.T) {
	p := &pace{restUntil: map[string]time.Time{}, crowded: map[string]bool{"flooded": true, "full": true},
		busy: map[bool]bool{}}
	want := func(source string, hurried, begins bool) {
		t.Helper()
		if got := p.begin(source, hurried); got != begins {
			t.Fatalf("%s, hurried %t: got %t", source, hurried, got)
		}
	}
	want("flooded", true, true)
	want("full", true, false)
	want("shop", false, true)
	// Both writes were slow, so both sources have a long rest.
	p.end(turn{source: "shop", took: time.Minute})
	p.end(turn{source: "flooded", took: time.Minute, crowded: true})
	want("flooded", true, false)
	want("shop", false, false)
	want("shop", true, true)
}
