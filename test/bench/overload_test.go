//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"testing"
)

// More senders come than there is room for, and then the database stops too.
func BenchmarkOverload(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		compare(b, work{"2,000 senders", r.turn(false, flood(2000))}, work{"5,000 senders", r.turn(false, flood(5000))})
		if r.postgres != nil {
			g := r.gateway().serve(nil)
			r.postgres.Freeze()
			defer r.postgres.Thaw()
			flood(5000)(g, nil)
		}
	})
}

// flood returns a turn in which each sender sends again at once, whatever the answer was.
func flood(connections int) func(*gateway, *sink) sample {
	return func(g *gateway, _ *sink) sample {
		l := saturating
		l.connections = connections
		o := l.run(g.rig.b.Context(), g.address)
		text := fmt.Sprintf("%d connections, peak %d MiB:", connections, g.memory("VmHWM"))
		for _, status := range []int{http.StatusOK, http.StatusServiceUnavailable, 0} {
			answers := o.answers[status]
			text += fmt.Sprintf("\n%8d got %3d, %s", len(answers), status, spread(answers))
		}
		g.rig.b.Log(text)
		return sample{rate: o.rate(http.StatusOK), p99: quantile(o.answers[http.StatusOK], 0.99), peak: g.memory("VmHWM")}
	}
}
