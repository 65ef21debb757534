package rejections

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/postern/postern/internal/model"
)

const provider = "203.0.113.7"

// floods return the sender and the reason of a flood's nth request.
var floods = map[string]func(n int) (string, string){
	"one address":          func(int) (string, string) { return "198.51.100.1", "bad_signature" },
	"a neighbour":          func(int) (string, string) { return "203.0.113.8", "bad_signature" },
	"a whole IPv4 network": func(n int) (string, string) { return fmt.Sprint("198.51.100.", n%256), "bad_signature" },
	"a whole IPv6 network": func(n int) (string, string) {
		return fmt.Sprintf("2001:db8:0:%x::1", n%65536), "bad_signature"
	},
	"a few networks":       func(n int) (string, string) { return fmt.Sprintf("198.51.%d.1", n%3), "bad_signature" },
	"junk through a proxy": func(int) (string, string) { return provider, "missing_header" },
}

func TestFloodsEvictThemselves(t *testing.T) {
	const limit, genuine = 100_000, 20
	random := rand.New(rand.NewPCG(1, 2))
	for name, flood := range floods {
		var kept []model.Rejection
		for round := range genuine {
			kept = append(kept, model.Rejection{ID: 1, Sender: provider, Reason: "bad_signature", Bytes: 1000})
			for n := range random.IntN(400) {
				sender, reason := flood(400*round + n)
				kept = append(kept, model.Rejection{Sender: sender, Reason: reason, Bytes: 500 + random.IntN(5000)})
			}
			stays, i := survivors(kept, limit), -1
			kept = slices.DeleteFunc(kept, func(model.Rejection) bool { i++; return !stays[i] })
		}
		var bytes, ours int
		for _, r := range kept {
			bytes, ours = bytes+r.Bytes, ours+int(r.ID)
		}
		if ours != genuine || bytes > limit || bytes < limit-5500 {
			t.Errorf("%s: %d of %d genuine requests are kept, in %d bytes", name, ours, genuine, bytes)
		}
	}
}

func TestOneSenderLosesItsOldest(t *testing.T) {
	all := slices.Repeat([]model.Rejection{{Sender: provider, Bytes: 10}}, 4)
	if got := survivors(all, 25); !slices.Equal(got, []bool{false, false, true, true}) {
		t.Errorf("got %v", got)
	}
}
