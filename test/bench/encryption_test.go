//go:build linux

package bench

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

const (
	masterKey  = "master_key: YSBtYXN0ZXIga2V5IG9mIDMyIGJ5dGVzLCB0ZXN0cyE=\n"
	encrypting = masterKey + "encrypt_payloads: true"
)

func BenchmarkEncryption(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		turn := func(settings string) func() sample {
			return func() sample {
				g := r.gateway()
				g.settings = settings
				defer g.discard()
				return g.serve(nil).measure(saturating, nil)
			}
		}
		compare(b, work{"Plain, acknowledged", turn("")}, work{"Encrypted, acknowledged", turn(encrypting)})
	})
}

// A lone sender goes on while a store of plain payloads is converted.
func BenchmarkConversion(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		const events = 200_000
		g := r.gateway()
		g.settings = masterKey
		g.serve(nil).run(load{connections: 64, events: events})
		lone := load{connections: 1, lasts: time.Second}
		before := g.run(lone).answers[http.StatusOK]
		g.kill()
		g.settings = encrypting
		g.serve(nil)
		start := time.Now()
		var during []time.Duration
		for !strings.Contains(string(testenv.Must(os.ReadFile(filepath.Join(g.dir, "log")))(b)), "all stored payloads are encrypted") {
			during = append(during, g.run(lone).answers[http.StatusOK]...)
		}
		b.Logf("%d events take %s; a lone sender is answered, before: %s; meanwhile: %s, slowest %s", events,
			time.Since(start).Round(time.Second), spread(before), spread(during), quantile(during, 1).Round(time.Millisecond))
	})
}
